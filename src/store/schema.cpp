#include "store/schema.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <filesystem>

#include "base/io/writable_file.hpp"

namespace framejet::store {
namespace {

constexpr std::int64_t kApplicationId = 0x464A4556;  // "FJEV"
constexpr std::int64_t kSchemaVersion = 1;

// SQLite keeps the comments, so `.schema` shows them to users.
constexpr char kSchema[] = R"sql(
CREATE TABLE series ( -- Each combination of names that some event has.
  id INTEGER PRIMARY KEY,
  source TEXT NOT NULL,
  rule TEXT NOT NULL, -- Empty for an event without one, as is label.
  label TEXT NOT NULL,
  type TEXT NOT NULL,
  first_key INTEGER NOT NULL, -- The keys of its records lie within these two.
  last_key INTEGER NOT NULL,
  UNIQUE (source, rule, label, type)
);

CREATE TABLE records ( -- One row for each event. The view events is easier to query.
  key INTEGER PRIMARY KEY, -- Milliseconds since 1970 times 100000, plus a serial number.
  id TEXT NOT NULL UNIQUE,
  series INTEGER NOT NULL,
  stored INTEGER NOT NULL, -- Milliseconds since 1970. The limits go by it.
  origin TEXT, -- Hashes of the content of the file that the event was found in.
  text TEXT NOT NULL,
  search TEXT NOT NULL, -- The texts without case, spaces or dashes.
  width INTEGER NOT NULL,
  height INTEGER NOT NULL,
  thumbnail INTEGER, -- An id of files, as is clip. That row may be gone.
  clip INTEGER,
  clip_time REAL,
  image TEXT,
  record TEXT NOT NULL -- JSON.
);
CREATE INDEX records_by_series ON records (series);
CREATE INDEX records_by_stored ON records (stored);
CREATE INDEX records_by_origin ON records (origin) WHERE origin IS NOT NULL;
CREATE INDEX records_by_clip ON records (clip) WHERE clip IS NOT NULL;

CREATE VIRTUAL TABLE terms USING fts5(words, content='', detail=none, columnsize=0, tokenize=ascii);

CREATE TABLE quarter_hours ( -- The number of records, for charts.
  first_key INTEGER NOT NULL,
  series INTEGER NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (first_key, series)
) WITHOUT ROWID;

CREATE TABLE coverage ( -- When each source was watched: it tells a quiet hour from a missing one.
  id INTEGER PRIMARY KEY,
  source TEXT NOT NULL,
  rule TEXT NOT NULL, -- Empty for the source as a whole.
  dated INTEGER NOT NULL, -- 0 for a file whose start is unknown.
  since INTEGER NOT NULL, -- Milliseconds since 1970, or since that start, as is until.
  until INTEGER NOT NULL,
  stored INTEGER NOT NULL, -- As in records, as is origin.
  origin TEXT,
  time REAL NOT NULL -- The first frame's time in its source.
);
CREATE INDEX coverage_by_start ON coverage (source, rule, since);
CREATE INDEX coverage_by_stored ON coverage (stored);
CREATE INDEX coverage_by_origin ON coverage (origin) WHERE origin IS NOT NULL;

CREATE TABLE files ( -- Thumbnails and clips.
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL, -- picture or clip.
  state TEXT NOT NULL, -- writing, complete or discarded.
  path TEXT NOT NULL, -- Within the store's folder, or else absolute and never deleted.
  boxes TEXT, -- The path of a clip's second file.
  bytes INTEGER NOT NULL DEFAULT 0,
  unclaimed INTEGER -- When a clip was completed, as long as no event has it.
);
CREATE INDEX files_by_state ON files (state, kind);
CREATE INDEX clips_by_path ON files (path) WHERE kind = 'clip';
CREATE INDEX unclaimed_clips ON files (unclaimed) WHERE unclaimed IS NOT NULL;

CREATE TABLE usage ( -- One row.
  file_bytes INTEGER NOT NULL,
  dead_term_bytes INTEGER NOT NULL -- About what deleted events still take in terms.
);
INSERT INTO usage VALUES (0, 0);
CREATE TRIGGER count_bytes AFTER UPDATE OF bytes ON files BEGIN
  UPDATE usage SET file_bytes = file_bytes + new.bytes - old.bytes;
END;

CREATE TABLE settings ( -- Sources that were added and rules that were changed while running.
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  definition TEXT NOT NULL,
  UNIQUE (kind, name)
);

CREATE TABLE totals ( -- The rules' running counts.
  source TEXT NOT NULL,
  rule TEXT NOT NULL,
  direction TEXT NOT NULL,
  label TEXT NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (source, rule, direction, label)
) WITHOUT ROWID;

CREATE VIEW events AS SELECT
  key,
  records.id AS id,
  coalesce(json_extract(record, '$.recorded'), json_extract(record, '$.timestamp')) AS at,
  source,
  nullif(rule, '') AS rule,
  type,
  json_extract(record, '$.direction') AS direction,
  nullif(label, '') AS label,
  nullif(text, '') AS text,
  json_extract(record, '$.object.track') AS track,
  json_extract(record, '$.seconds') AS seconds,
  json_extract(record, '$.object.speed_kmh') AS speed_kmh,
  json_extract(record, '$.count') AS count,
  json_extract(record, '$.frame') AS frame,
  json_extract(record, '$.time') AS time,
  thumbnails.path AS thumbnail,
  image,
  clips.path AS clip,
  iif(clips.path IS NULL, NULL, clip_time) AS clip_time,
  record
FROM records JOIN series ON series.id = records.series
LEFT JOIN files AS thumbnails ON thumbnails.id = thumbnail AND thumbnails.state = 'complete'
LEFT JOIN files AS clips ON clips.id = clip AND clips.state = 'complete';
)sql";

void keep_wal_on_close(const Database& database, bool keeps) {
  sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keeps ? 1 : 0, nullptr);
}

void check_is_store(Database& database) {
  const Transaction snapshot(database, Transaction::Kind::kRead);
  const auto id = database.integer("PRAGMA application_id");
  const std::int64_t version = database.integer("PRAGMA user_version").value_or(0);
  if (id != kApplicationId && (id != 0 || version != 0 || has_tables(database))) {
    throw OutputError("{}: it is another program's database, and not an event store",
                      database.path());
  }
  if (version > kSchemaVersion) {
    throw OutputError(
        "{}: a later framejet wrote this store (schema {}, and this one knows {}); upgrade, or "
        "name another file",
        database.path(), version, kSchemaVersion);
  }
}

}  // namespace

std::string folder_of(const std::string& path) {
  // SQLite too follows links, so all names of a database share one folder and one lock.
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path);
  const std::filesystem::path real = weakly_canonical(absolute, error);
  return (error ? absolute : real).native() + "-files";
}

std::string lock_file_of(const std::string& path) { return folder_of(path) + "/.lock"; }

void check_not_in_use(const std::string& path) {
  try {
    lock_if_present(lock_file_of(path));
  } catch (const FileError& error) {
    throw FileError(path, error.code);
  }
}

bool is_within_folder(const std::string& relative_path) {
  const std::filesystem::path path = relative_path;
  return !path.empty() && path.is_relative() && std::ranges::count(path, "..") == 0;
}

std::unique_ptr<Database> open_store(const std::string& path, Database::Mode mode) {
  std::error_code is_absent;
  const auto status = std::filesystem::status(path, is_absent);
  if (exists(status) && !is_regular_file(status)) {
    throw OutputError("{}: an event store must be a regular file", path);
  }
  const auto not_a_database = [&] { return OutputError("{}: it is not an event store", path); };
  // SQLite takes a file of one byte for an empty one.
  if (std::filesystem::file_size(path, is_absent) == 1) {
    throw not_a_database();
  }
  auto database = std::make_unique<Database>(path, mode);
  // Closing would otherwise move a refused database's WAL into it.
  const char* wal = sqlite3_filename_wal(sqlite3_db_filename(database->handle(), "main"));
  keep_wal_on_close(*database, wal != nullptr && std::filesystem::exists(wal, is_absent));
  try {
    check_is_store(*database);
  } catch (const DatabaseError& error) {
    if (error.is_not_a_database()) {
      throw not_a_database();
    }
    throw;
  }
  keep_wal_on_close(*database, false);
  return database;
}

bool has_tables(Database& database) {
  return database.integer("SELECT 1 FROM sqlite_schema").has_value();
}

void create_tables(Database& database) {
  database.execute(fmt::format(
      "PRAGMA page_size = {}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL",
      kPageBytes));
  Transaction transaction(database, Transaction::Kind::kWrite);
  database.execute(kSchema);
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               kApplicationId, kSchemaVersion));
  transaction.commit();
}

}  // namespace framejet::store
