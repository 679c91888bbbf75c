-- A store of schema 1, with one event. Every later framejet must read it, so never change this file.

PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = 1179272534;
PRAGMA user_version = 1;

CREATE TABLE series (id INTEGER PRIMARY KEY, source TEXT NOT NULL, rule TEXT NOT NULL, label TEXT
  NOT NULL, type TEXT NOT NULL, first_key INTEGER NOT NULL, last_key INTEGER NOT NULL, UNIQUE
  (source, rule, label, type));
CREATE TABLE records (key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, series INTEGER NOT NULL,
  stored INTEGER NOT NULL, origin TEXT, text TEXT NOT NULL, search TEXT NOT NULL, width INTEGER
  NOT NULL, height INTEGER NOT NULL, thumbnail INTEGER, clip INTEGER, clip_time REAL, image TEXT,
  record TEXT NOT NULL);
CREATE INDEX records_by_series ON records (series);
CREATE INDEX records_by_stored ON records (stored);
CREATE INDEX records_by_origin ON records (origin) WHERE origin IS NOT NULL;
CREATE INDEX records_by_clip ON records (clip) WHERE clip IS NOT NULL;
CREATE VIRTUAL TABLE terms USING fts5(words, content='', detail=none, columnsize=0, tokenize=ascii);
CREATE TABLE quarter_hours (first_key INTEGER NOT NULL, series INTEGER NOT NULL, count INTEGER NOT
  NULL, PRIMARY KEY (first_key, series)) WITHOUT ROWID;
CREATE TABLE coverage (id INTEGER PRIMARY KEY, source TEXT NOT NULL, rule TEXT NOT NULL, dated
  INTEGER NOT NULL, since INTEGER NOT NULL, until INTEGER NOT NULL, stored INTEGER NOT NULL, origin
  TEXT, time REAL NOT NULL);
CREATE INDEX coverage_by_start ON coverage (source, rule, since);
CREATE INDEX coverage_by_stored ON coverage (stored);
CREATE INDEX coverage_by_origin ON coverage (origin) WHERE origin IS NOT NULL;
CREATE TABLE files (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, state TEXT NOT NULL,
  path TEXT NOT NULL, boxes TEXT, bytes INTEGER NOT NULL DEFAULT 0, unclaimed INTEGER);
CREATE INDEX files_by_state ON files (state, kind);
CREATE INDEX clips_by_path ON files (path) WHERE kind = 'clip';
CREATE INDEX unclaimed_clips ON files (unclaimed) WHERE unclaimed IS NOT NULL;
CREATE TABLE usage (file_bytes INTEGER NOT NULL, dead_term_bytes INTEGER NOT NULL);
INSERT INTO usage VALUES (0, 0);
CREATE TRIGGER count_bytes AFTER UPDATE OF bytes ON files BEGIN UPDATE usage SET file_bytes =
  file_bytes + new.bytes - old.bytes; END;
CREATE TABLE settings (kind TEXT NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL, UNIQUE
  (kind, name));
CREATE TABLE totals (source TEXT NOT NULL, rule TEXT NOT NULL, direction TEXT NOT NULL, label TEXT
  NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (source, rule, direction, label)) WITHOUT ROWID;
CREATE VIEW events AS SELECT key, records.id AS id, coalesce(json_extract(record, '$.recorded'),
  json_extract(record, '$.timestamp')) AS at, source, nullif(rule, '') AS rule, type,
  json_extract(record, '$.direction') AS direction, nullif(label, '') AS label, nullif(text, '') AS
  text, json_extract(record, '$.object.track') AS track, json_extract(record, '$.seconds') AS
  seconds, json_extract(record, '$.object.speed_kmh') AS speed_kmh, json_extract(record, '$.count')
  AS count, json_extract(record, '$.frame') AS frame, json_extract(record, '$.time') AS time,
  thumbnails.path AS thumbnail, image, clips.path AS clip, iif(clips.path IS NULL, NULL, clip_time)
  AS clip_time, record FROM records JOIN series ON series.id = records.series LEFT JOIN files AS
  thumbnails ON thumbnails.id = thumbnail AND thumbnails.state = 'complete' LEFT JOIN files AS clips
  ON clips.id = clip AND clips.state = 'complete';

INSERT INTO series VALUES (1, 'north', 'gate', 'car', 'crossed', 100000000000, 100000000000);
INSERT INTO records VALUES (100000000000, 'a-1', 1, 1000000, NULL, 'AB-1', 'ab1', 640, 480, 1, 2, 1.5,
  NULL, '{"recorded": "1970-01-01T00:16:40.000Z", "direction": "in", "object": {"track": 7}}');
INSERT INTO terms (rowid, words) VALUES (100000000000, 'tn85733829 61 62 31 6162 6231 616231
  n200376f0 n0fd502cb naa784362 n2469f444 n540a7ed0 n4d1113b9 ne8db2c8c');
INSERT INTO quarter_hours VALUES (90000000000, 1, 1);
INSERT INTO coverage VALUES (1, 'north', 'gate', 1, 990000, 1010000, 990000, NULL, 0);
INSERT INTO files VALUES (1, 'picture', 'complete', 'pictures/a-1.jpg', NULL, 0, NULL),
  (2, 'clip', 'complete', 'clips/a-1.mp4', 'clips/a-1.json', 0, NULL);
INSERT INTO settings VALUES ('rule', 'gate', '{}');
INSERT INTO totals VALUES ('north', 'gate', 'in', 'car', 1);
