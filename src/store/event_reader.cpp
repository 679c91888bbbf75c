#include "store/event_reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <set>
#include <unordered_map>

#include "base/text/comparable.hpp"
#include "base/text/strings.hpp"
#include "store/schema.hpp"
#include "store/terms.hpp"

namespace framejet::store {
namespace {

/// From `low` up to `high`, which is left out.
struct KeyRange {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();

  KeyRange within(std::optional<UtcTime> since, std::optional<UtcTime> until) const {
    return {since ? std::max(low, first_key_at(*since)) : low,
            until ? std::min(high, first_key_at(*until)) : high};
  }
};

constexpr std::string_view kSelectEvents = R"sql(
  SELECT key, records.id, record, label, text, width, height, thumbnails.path, image, clips.path,
         clips.boxes, clips.state, clip_time
  FROM records CROSS JOIN series ON series.id = records.series
  LEFT JOIN files AS thumbnails ON thumbnails.id = thumbnail AND thumbnails.state = 'complete'
  LEFT JOIN files AS clips ON clips.id = clip )sql";

/// A store may come from anyone and its files get served, so a path that leaves the folder must at
/// least be that of a picture or a video.
std::string full_path(const std::string& folder, const std::string& path) {
  if (is_within_folder(path)) {
    return folder + "/" + path;
  }
  constexpr std::string_view kEnds[] = {".jpg", ".jpeg", ".png", ".mp4", ".m4v", ".mov", ".mkv"};
  const auto is_its_end = [name = ascii_lower(path)](auto end) { return name.ends_with(end); };
  const bool is_plain = path.starts_with('/') && path.find('\0') == path.npos;
  return is_plain && std::ranges::any_of(kEnds, is_its_end) ? path : "";
}

StoredEvent event_of(const Query& row, const std::string& folder) {
  StoredEvent event{.id = row.text(1),
                    .at = time_of_key(row.integer(0)),
                    .record = row.text(2),
                    .label = row.text(3),
                    .text = row.text(4),
                    .width = static_cast<int>(row.integer(5)),
                    .height = static_cast<int>(row.integer(6)),
                    .files = {full_path(folder, row.text(7)), full_path(folder, row.text(8))},
                    .clip_time = row.real(12),
                    .awaits_clip = row.text(11) == "writing"};
  if (row.text(11) == "complete") {
    event.files.clip = full_path(folder, row.text(9));
    // The boxes' file is a name beside the clip.
    const std::filesystem::path boxes = row.text(10);
    if (!event.files.clip.empty() && !boxes.empty()) {
      const std::filesystem::path clip = event.files.clip;
      const bool is_its_own = boxes.filename().native().starts_with(clip.stem().native());
      event.files.clip_boxes = is_its_own ? clip.parent_path() / boxes.filename() : "";
    }
  }
  return event;
}

/// The series that meet the filter's names and may have keys in the range, with the latest first.
Query matching_series(Database& database, const EventFilter& filter, KeyRange range) {
  return database.query(R"sql(
      SELECT id, last_key, rule FROM series
      WHERE ?1 IN ('', source) AND ?2 IN ('', rule) AND ?3 IN ('', label) AND ?4 IN ('', type)
        AND last_key >= ?5 AND first_key < ?6
      ORDER BY last_key DESC)sql",
                        filter.source, filter.rule, filter.label, filter.type, range.low,
                        range.high);
}

/// The key and the rule of each event that holds `part` and meets the filter, newest first.
Query matching_texts(Database& database, const EventFilter& filter, const std::string& part,
                     KeyRange range) {
  return database.query(R"sql(
      SELECT key, rule FROM terms
      CROSS JOIN records ON key = terms.rowid CROSS JOIN series ON series.id = records.series
      WHERE terms MATCH ?7 AND terms.rowid >= ?5 AND terms.rowid < ?6 AND instr(search, ?8)
        AND ?1 IN ('', source) AND ?2 IN ('', rule) AND ?3 IN ('', label) AND ?4 IN ('', type)
      ORDER BY terms.rowid DESC)sql",
                        filter.source, filter.rule, filter.label, filter.type, range.low,
                        range.high, match_of(part, filter), part);
}

/// Merges the series' own indexes, so a rare combination of names is as fast as a common one.
std::set<std::int64_t> newest_keys(Database& database, const EventFilter& filter, KeyRange range,
                                   int count) {
  std::set<std::int64_t> keys;
  const auto take = [&](Query rows) {
    while (rows.next() && rows.integer(0) >= range.low) {
      keys.insert(rows.integer(0));
      if (std::ssize(keys) > count) {
        keys.erase(keys.begin());
      }
      range.low = std::ssize(keys) == count ? *keys.begin() + 1 : range.low;
    }
  };
  if (const std::string part = comparable_text(filter.text); !part.empty()) {
    if (matching_series(database, filter, range).next()) {
      take(matching_texts(database, filter, part, range));
    }
  } else if ((filter.source + filter.rule + filter.label + filter.type).empty()) {
    take(database.query("SELECT key FROM records WHERE key < ? ORDER BY key DESC", range.high));
  } else {
    Query series = matching_series(database, filter, range);
    while (series.next() && series.integer(1) >= range.low) {
      take(database.query("SELECT key FROM records WHERE series = ? AND key < ? ORDER BY key DESC",
                          series.integer(0), range.high));
    }
  }
  return keys;
}

/// Calls `add` with series and their numbers of records in the range.
void count_by_series(Database& database, KeyRange range, const auto& add) {
  const auto add_rows = [&](std::string_view sql, std::int64_t low, std::int64_t high) {
    for (Query rows = database.query(sql, low, high); rows.next();) {
      add(rows.integer(0), rows.integer(1));
    }
  };
  constexpr std::string_view kEach = "SELECT series, 1 FROM records WHERE key >= ? AND key < ?";
  const std::int64_t low = std::min(-round_down(-range.low, kKeysPerQuarterHour), range.high);
  const std::int64_t high = std::max(round_down(range.high, kKeysPerQuarterHour), low);
  add_rows(kEach, range.low, low);
  add_rows("SELECT series, count FROM quarter_hours WHERE first_key >= ? AND first_key < ?", low,
           high);
  add_rows(kEach, high, range.high);
}

}  // namespace

EventReader::EventReader(const std::string& path) : folder_(folder_of(path)) {
  const std::filesystem::path parent = std::filesystem::path(folder_).parent_path();
  const bool is_archived =
      access(parent.c_str(), W_OK) != 0 && access((path + "-wal").c_str(), F_OK) != 0;
  database_ =
      open_store(path, is_archived ? Database::Mode::kImmutable : Database::Mode::kExisting);
  if (!has_tables(*database_)) {
    throw OutputError("{}: it is empty, and not an event store", path);
  }
  database_->execute("PRAGMA query_only = ON");
}

EventReader::~EventReader() = default;

EventPage EventReader::page(const EventFilter& filter, int limit, const std::string& after) {
  if (limit < 1 || limit > kMaxPageEvents) {
    throw ConfigError("'limit' goes from 1 to {}, and is {}", kMaxPageEvents, limit);
  }
  KeyRange range;
  if (!after.empty()) {
    const std::optional<std::int64_t> key = parse_integer<std::int64_t>(after);
    if (!key) {
      throw ConfigError("'after' must be the 'next' of an earlier page");
    }
    range.high = *key;
  }
  const Transaction snapshot(*database_, Transaction::Kind::kRead);
  std::set<std::int64_t> keys =
      newest_keys(*database_, filter, range.within(filter.since, filter.until), limit + 1);
  EventPage page;
  if (std::ssize(keys) > limit) {
    keys.erase(keys.begin());
    page.next = std::to_string(*keys.begin());
  }
  const std::string sql = fmt::format("{} WHERE key = ?", kSelectEvents);
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    if (Query row = database_->query(sql, *key); row.next()) {
      page.events.push_back(event_of(row, folder_));
    }
  }
  return page;
}

std::optional<StoredEvent> EventReader::find(const std::string& id) {
  Query row = database_->query(fmt::format("{} WHERE records.id = ?", kSelectEvents), id);
  return row.next() ? std::optional(event_of(row, folder_)) : std::nullopt;
}

CountsByRule EventReader::counts(const EventFilter& filter, std::span<const UtcTime> edges) {
  CountsByRule counts;
  if (edges.size() < 2) {
    return counts;
  }
  const auto counts_of = [&](const std::string& rule) -> std::vector<std::int64_t>& {
    return counts.try_emplace(rule, edges.size() - 1).first->second;
  };
  const KeyRange range =
      KeyRange().within(filter.since, filter.until).within(edges.front(), edges.back());
  const Transaction snapshot(*database_, Transaction::Kind::kRead);
  if (const std::string part = comparable_text(filter.text); !part.empty()) {
    for (Query rows = matching_texts(*database_, filter, part, range); rows.next();) {
      const auto end = std::ranges::upper_bound(edges, time_of_key(rows.integer(0)));
      ++counts_of(rows.text(1))[end - edges.begin() - 1];
    }
    return counts;
  }
  std::unordered_map<std::int64_t, std::int64_t*> by_series;
  for (Query series = matching_series(*database_, filter, range); series.next();) {
    by_series[series.integer(0)] = counts_of(series.text(2)).data();
  }
  for (std::size_t i = 0; i + 1 < edges.size() && !by_series.empty(); ++i) {
    count_by_series(*database_, range.within(edges[i], edges[i + 1]),
                    [&](std::int64_t series, std::int64_t count) {
                      if (const auto found = by_series.find(series); found != by_series.end()) {
                        found->second[i] += count;
                      }
                    });
  }
  std::erase_if(counts, [](const auto& entry) { return std::ranges::max(entry.second) == 0; });
  return counts;
}

FilterValues EventReader::filter_values() {
  const Transaction snapshot(*database_, Transaction::Kind::kRead);
  const auto values_of = [&](std::string_view column) {
    std::vector<std::string> values;
    Query rows = database_->query(
        fmt::format("SELECT DISTINCT {0} FROM series WHERE {0} != '' ORDER BY 1", column));
    while (rows.next()) {
      values.push_back(rows.text(0));
    }
    return values;
  };
  const auto time_of = [&](std::string_view sql) {
    const std::optional<std::int64_t> key = database_->integer(sql);
    return key ? std::optional(time_of_key(*key)) : std::nullopt;
  };
  return {values_of("source"),
          values_of("rule"),
          values_of("label"),
          values_of("type"),
          time_of("SELECT min(key) FROM records"),
          time_of("SELECT max(key) FROM records")};
}

void EventReader::scan(std::optional<UtcTime> since, std::optional<UtcTime> until,
                       const std::function<void(const StoredEvent&)>& visit) {
  const KeyRange range = KeyRange().within(since, until);
  Query rows =
      database_->query(fmt::format("{} WHERE key >= ? AND key < ? ORDER BY key", kSelectEvents),
                       range.low, range.high);
  while (rows.next()) {
    visit(event_of(rows, folder_));
  }
}

void EventReader::scan_coverage(const std::function<void(const Coverage&)>& visit) {
  Query rows = database_->query("SELECT source, rule, dated, since, until FROM coverage");
  const auto time_in = [&](int column) { return UtcTime(UtcTime::duration(rows.integer(column))); };
  while (rows.next()) {
    visit({rows.text(0), rows.text(1), rows.integer(2) != 0, time_in(3), time_in(4)});
  }
}

Findings EventReader::findings(std::span<const std::string> origins, const std::string& source,
                               UtcTime run_start) {
  Findings found;
  for (const std::string& origin : origins) {
    const auto rows_of = [&](std::string_view select) {
      return database_->query(
          fmt::format("{} WHERE origin = ? AND (source = ? OR stored < ?)", select), origin, source,
          ms_since_1970(run_start));
    };
    for (Query rows = rows_of(R"sql(
             SELECT records.id, source, rule, json_extract(record, '$.time')
             FROM records CROSS JOIN series ON series.id = records.series)sql");
         rows.next();) {
      found.events.push_back({rows.text(0), rows.text(1), rows.text(2), rows.real(3)});
    }
    for (Query rows = rows_of(
             "SELECT source, rule, stored, time, time + (until - since) / 1000.0 FROM coverage");
         rows.next();) {
      found.stretches.push_back({origin, rows.text(0), rows.text(1),
                                 UtcTime(UtcTime::duration(rows.integer(2))), rows.real(3),
                                 rows.real(4)});
    }
  }
  return found;
}

std::vector<std::string> EventReader::origins_starting_with(const std::string& prefix) {
  std::vector<std::string> origins;
  for (Query rows = database_->query(R"sql(
           SELECT origin FROM records WHERE origin BETWEEN ?1 AND ?1 || '~' UNION
           SELECT origin FROM coverage WHERE origin BETWEEN ?1 AND ?1 || '~')sql",
                                     prefix);
       rows.next();) {
    origins.push_back(rows.text(0));
  }
  return origins;
}

std::vector<SavedSetting> EventReader::settings(SettingKind kind) {
  std::vector<SavedSetting> settings;
  Query rows = database_->query(
      "SELECT name, definition FROM settings WHERE kind = ? ORDER BY rowid", word_for(kind));
  while (rows.next()) {
    settings.push_back({rows.text(0), rows.text(1)});
  }
  return settings;
}

std::vector<RuleTotal> EventReader::totals(const std::string& source) {
  std::vector<RuleTotal> totals;
  Query rows =
      database_->query("SELECT rule, direction, label, count FROM totals WHERE source = ?", source);
  while (rows.next()) {
    totals.push_back({source, rows.text(0), rows.text(1), rows.text(2), rows.integer(3)});
  }
  return totals;
}

}  // namespace framejet::store
