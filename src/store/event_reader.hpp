#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/timing/date_time.hpp"
#include "store/coverage.hpp"

namespace framejet::store {

class Database;

inline constexpr int kMaxPageEvents = 1000;

/// An event must meet all that is given. Names are compared exactly, and an empty one is no test.
struct EventFilter {
  std::optional<UtcTime> since;  ///< Inclusive.
  std::optional<UtcTime> until;  ///< Exclusive.
  std::string source;
  std::string rule;
  std::string label;
  std::string type;  ///< As in records, such as "crossed".
  /// Part of a text that was read on the event's object. Case, spaces and dashes do not count.
  std::string text;
};

/// The paths of an event's complete files. One that it lacks is empty.
struct EventFiles {
  std::string thumbnail;  ///< A JPEG.
  std::string image;      ///< The rule's snapshot or the track's best crop, which users may delete.
  std::string clip;
  std::string clip_boxes;  ///< The file that goes with the clip: see EventWriter::begin_clip.
};

struct StoredEvent {
  std::string id;
  UtcTime at;          ///< Its `recorded`, or else its `timestamp`.
  std::string record;  ///< The event's JSON object, but for `clip` and `clip_time`.
  std::string label;
  std::string text;  ///< All that was read on its object and that object's children.
  int width = 0;     ///< Of the frame that its boxes refer to. 0 if unknown.
  int height = 0;
  EventFiles files;
  double clip_time = 0;
  bool awaits_clip = false;  ///< Its clip is still being recorded.
};

struct EventPage {
  std::vector<StoredEvent> events;  ///< Newest first.
  std::string next;                 ///< The `after` of the next page. Empty on the last one.
};

/// For each rule with events, a number for each interval. Events without a rule are under "".
using CountsByRule = std::map<std::string, std::vector<std::int64_t>>;

/// What the store's events can be filtered by. The lists are sorted.
struct FilterValues {
  std::vector<std::string> sources;
  std::vector<std::string> rules;
  std::vector<std::string> labels;
  std::vector<std::string> types;
  std::optional<UtcTime> oldest;
  std::optional<UtcTime> newest;
};

/// A source that was added, or a rule that was changed, while a run went on.
struct SavedSetting {
  std::string name;
  std::string definition;  ///< The store keeps it as it is given.
};
/// kOneWay and kTwoWay name the line rules that have ever reported one direction, or both.
enum class SettingKind { kSource, kRule, kCounted, kOneWay, kTwoWay };

/// One running count of a rule. Retention does not lower it.
struct RuleTotal {
  std::string source;
  std::string rule;
  std::string direction;
  std::string label;
  std::int64_t count = 0;
};

/// What runs have stored of one recording. Times are its own, in seconds.
struct Findings {
  struct Event {
    std::string id;
    std::string source;
    std::string rule;
    double time = 0;
  };

  std::vector<Event> events;
  std::vector<CoveredPart> stretches;
};

/// Reads a store, also while a run writes to it, and never makes that run wait. Opening one is
/// cheap, and it is not thread-safe: use one for each request. All methods throw an Error.
class EventReader {
 public:
  /// Refuses a missing file, another program's database, and a store of a later version.
  explicit EventReader(const std::string& path);
  ~EventReader();

  /// Throws a ConfigError for a `limit` outside 1 to kMaxPageEvents, or a malformed `after`.
  EventPage page(const EventFilter& filter, int limit, const std::string& after = "");
  std::optional<StoredEvent> find(const std::string& id);
  /// The number of events from each of the ascending `edges` up to the next. It is fastest for
  /// edges on whole quarters of an hour.
  CountsByRule counts(const EventFilter& filter, std::span<const UtcTime> edges);
  FilterValues filter_values();
  /// Visits all events from `since` up to `until`, oldest first.
  void scan(std::optional<UtcTime> since, std::optional<UtcTime> until,
            const std::function<void(const StoredEvent&)>& visit);
  /// Visits the stretches in which sources were watched, without their `origin` and `time`.
  void scan_coverage(const std::function<void(const Coverage&)>& visit);
  /// Leaves out what other sources have stored since `run_start`, from copies of the recording.
  Findings findings(std::span<const std::string> origins, const std::string& source,
                    UtcTime run_start);
  std::vector<std::string> origins_starting_with(const std::string& prefix);

  /// In the order in which they were first saved.
  std::vector<SavedSetting> settings(SettingKind kind);
  std::vector<RuleTotal> totals(const std::string& source);

 private:
  std::unique_ptr<Database> database_;
  std::string folder_;
};

}  // namespace framejet::store
