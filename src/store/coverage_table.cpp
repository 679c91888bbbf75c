#include "store/coverage_table.hpp"

#include "store/schema.hpp"

namespace framejet::store {

void insert_stretch(Database& database, const Coverage& stretch, UtcTime now) {
  database.run("INSERT INTO coverage VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", stretch.source,
               stretch.rule, stretch.is_dated, ms_since_1970(stretch.since),
               ms_since_1970(stretch.until), ms_since_1970(now), stretch.origin, stretch.time);
}

void extend_stretch(Database& database, const Coverage& stretch) {
  // An earlier run over the same file may have begun a stretch at the same time.
  database.run(R"sql(
      UPDATE coverage SET until = max(until, ?5) WHERE id = (
        SELECT id FROM coverage INDEXED BY coverage_by_start
        WHERE source = ?1 AND rule = ?2 AND dated = ?3 AND since = ?4 AND origin IS ?6
        ORDER BY stored DESC, id DESC LIMIT 1))sql",
               stretch.source, stretch.rule, stretch.is_dated, ms_since_1970(stretch.since),
               ms_since_1970(stretch.until), stretch.origin);
}

void cut_stretch(Database& database, const CoveredPart& part) {
  // ?5 and ?6 are the part's ends. Stored times are rounded, so a rest of 2 ms is none.
  const auto run = [&](std::string_view change, std::string_view condition) {
    database.run(fmt::format(R"sql(
        {} WHERE origin = ?1 AND source = ?2 AND rule = ?3 AND stored = ?4
        AND time <= ?6 AND time + (until - since) / 1000.0 >= ?5 AND {})sql",
                             change, condition),
                 part.origin, part.source, part.rule, ms_since_1970(part.stored), part.from,
                 part.to);
  };
  // The rest after the part becomes a row of its own, which the later steps leave alone.
  run(R"sql(
      INSERT INTO coverage SELECT
        NULL, source, rule, dated, since + round(1000 * (?6 - time)), until, stored, origin, ?6
      FROM coverage)sql",
      "time < ?6 AND time + (until - since) / 1000.0 > ?6 + 0.002");
  run("DELETE FROM coverage", "time >= ?5 - 0.002 AND (time < ?6 OR until - since <= 2)");
  run("UPDATE coverage SET until = since + round(1000 * (?5 - time))", "time < ?5");
}

}  // namespace framejet::store
