#include "tools/report/counter.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "base/log.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"
#include "store/gap_finder.hpp"

namespace framejet::reports {
namespace {

using enum Event::Type;

/// The number of objects that a zone has had since some time.
struct Occupancy {
  double count = 0;
  UtcTime since;
};

/// One source in one run. An event's id is its session's name, a dash and a serial number.
struct Session {
  /// Returns false if the serial number came before.
  bool is_new(std::uint64_t serial) {
    std::uint64_t& bits = serials[serial / 64];
    const std::uint64_t bit = std::uint64_t{1} << serial % 64;
    return (std::exchange(bits, bits | bit) & bit) == 0;
  }

  TimeSpan events{UtcTime::max(), UtcTime::min()};  ///< From its first event to its last.
  std::unordered_map<std::uint64_t, std::uint64_t> serials;
  std::map<std::string, Occupancy> zones;
};

struct SourceTally {
  SourceCounts counts;
  std::map<std::string, Session, std::less<>> sessions;
  std::map<std::string, SpanSet> coverage;  ///< By rule, from a store.
  std::map<std::string, SpanSet> held;  ///< The same, with the short gaps that a count lasts over.
  SpanSet frames;                       ///< The coverage of all rules, from frames' records.
  store::GapFinder gaps;
  std::set<std::string> two_way_lines;
  SpanSet outages;
  Size frame_size;
};

bool is_chosen(const std::vector<std::string>& chosen, const std::string& name) {
  return chosen.empty() || std::ranges::count(chosen, name) > 0;
}

Flow flow_of(const BriefRecord& event) {
  switch (*event.type) {
    case kCrossed:
      return event.direction == Event::Direction::kOut ? Flow::kOut : Flow::kIn;
    case kEntered:
      return Flow::kIn;
    case kLeft:
      return Flow::kOut;
    case kTriggered:
      return Flow::kTriggered;
    case kCleared:
      return Flow::kCleared;
    case kEnded:
      return Flow::kEnded;
    default:
      return Flow::kNone;
  }
}

/// An object stands at the middle of its box's bottom. A frame's objects include those of its
/// events, so the first frame starts the grid again.
void add_places(const BriefRecord& record, Size frame, PlaceGrid& grid) {
  const bool is_frame = !record.type;
  if (frame.width <= 0 || frame.height <= 0 || (grid.is_of_frames && !is_frame)) {
    return;
  }
  if (grid.cells.empty() || grid.is_of_frames != is_frame) {
    const double scale = double{PlaceGrid::kLongerSide} / std::max(frame.width, frame.height);
    const auto cells = [&](int side) {
      return std::max(1, static_cast<int>(std::lround(side * scale)));
    };
    grid.frame = frame;
    grid.size = {cells(frame.width), cells(frame.height)};
    grid.cells.assign(static_cast<std::size_t>(grid.size.width) * grid.size.height, 0);
    grid.is_of_frames = is_frame;
  }
  const auto cell = [](double at, int side, int cells) {
    return static_cast<int>(std::clamp(at / side * cells, 0.0, cells - 1.0));
  };
  for (const Box& box : record.boxes) {
    ++grid.cells[cell(box.y2, frame.height, grid.size.height) * grid.size.width +
                 cell((box.x1 + box.x2) / 2, frame.width, grid.size.width)];
  }
}

/// Other types often come at the end of a track, and their thumbnail is then a crop.
void note_thumbnail(const BriefRecord& record, PlaceGrid& grid) {
  constexpr std::size_t kMaxThumbnails = 16;
  if (!record.thumbnail.empty() && (record.type == kCrossed || record.type == kEntered ||
                                    record.type == kTriggered || record.type == kOccupancy)) {
    if (grid.thumbnails.size() == kMaxThumbnails) {
      grid.thumbnails.erase(grid.thumbnails.begin());
    }
    grid.thumbnails.push_back(record.thumbnail);
  }
}

/// A label that went one way gets its zeros for the other ways too.
void complete_series(RuleCounts& rule, bool is_two_way) {
  std::set<Flow> flows = is_two_way ? std::set{Flow::kIn, Flow::kOut} : std::set<Flow>();
  std::set<std::string> labels;
  for (const auto& [names, series] : rule.series) {
    if (names.first != Flow::kInside) {
      flows.insert(names.first);
      labels.insert(names.second);
    }
  }
  for (const Flow flow : flows) {
    for (const std::string& label : labels) {
      rule.series.try_emplace({flow, label});
    }
  }
  if (rule.series.empty()) {
    rule.series.try_emplace({Flow::kNone, ""});
  }
}

}  // namespace

struct Counter::State {
  /// Null for a source that is left out.
  SourceTally* source_of(const std::string& name, bool is_dated) {
    if (!is_chosen(selection.sources, name)) {
      return nullptr;
    }
    if (!is_dated && (selection.since || selection.until)) {
      if (left_out.insert(name).second) {
        log::warning("{}: its start_time is unknown, so --since and --until leave it out", name);
      }
      return nullptr;
    }
    auto& by_name = sources[is_dated ? 0 : 1];
    auto found = by_name.find(name);
    if (found == by_name.end()) {
      const Intervals own =
          is_dated ? intervals : Intervals(elapsed_length(), TimeZone::named("UTC"));
      found = by_name.emplace(name, SourceTally{{name, is_dated, own}}).first;
    }
    return &found->second;
  }

  /// Weeks start on Monday, which a file without a date does not have.
  Duration elapsed_length() const {
    return std::min<Duration>(intervals.length(), std::chrono::days(1));
  }

  TimeSpan in_window(TimeSpan span) const {
    return {std::max(span.start, window.start), std::min(span.end, window.end)};
  }

  static void check_rows(std::int64_t rows) {
    if (rows > kMaxRows) {
      throw ConfigError(
          "the report would have over {} rows; make --every longer, or choose fewer events with "
          "--since, --until, --source or --rule",
          kMaxRows);
    }
  }

  Measures& measures_at(Series& series, UtcTime start) {
    const std::size_t before = series.size();
    Measures& measures = series.try_emplace(series.end(), start)->second;
    check_rows(cells += static_cast<std::int64_t>(series.size() - before));
    return measures;
  }

  /// Adds the zone's present occupancy to the intervals up to `until`.
  void hold(SourceCounts& source, const std::string& rule, Occupancy& zone, UtcTime until) {
    const TimeSpan span = in_window({zone.since, until});
    zone.since = std::max(zone.since, until);
    if (zone.count <= 0 || span.start >= span.end) {
      return;
    }
    Series& series = source.rules[rule].series[{Flow::kInside, ""}];
    source.intervals.for_each_in(span, [&](TimeSpan interval) {
      const std::chrono::duration<double> held =
          std::min(span.end, interval.end) - std::max(span.start, interval.start);
      Measures& measures = measures_at(series, interval.start);
      measures.object_seconds += zone.count * held.count();
      measures.max_occupancy = std::max(measures.max_occupancy, zone.count);
    });
  }

  void add_frame(SourceTally& source, const BriefRecord& frame, UtcTime at) {
    source.frame_size = frame.frame_size;
    if (!frame.is_picture) {
      const auto [since, until] = source.gaps.add_frame(at);
      source.frames.add({since, until});
    }
    if (window.contains(at)) {
      add_places(frame, frame.frame_size, source.counts.places);
    }
  }

  void add_outage(SourceTally& source, Session& session, const BriefRecord& event) {
    for (auto& [rule, zone] : session.zones) {
      if (event.type == kDown) {
        hold(source.counts, rule, zone, event.at);
      }
      zone.since = event.type == kDown ? UtcTime::max() : event.at;
    }
    if (event.type == kDown) {
      source.gaps.note_outage();
    } else {
      source.outages.add({seconds_after(event.at, -std::abs(event.seconds.value_or(0))), event.at});
    }
  }

  void add_event(SourceTally& source, const BriefRecord& event, UtcTime at) {
    if (window.contains(at)) {
      note_thumbnail(event, source.counts.places);
    }
    const std::string_view id = event.id;
    const std::size_t dash = id.rfind('-');
    const auto serial =
        dash == id.npos ? std::nullopt : parse_integer<std::uint64_t>(id.substr(dash + 1));
    const std::string_view name = id.substr(0, serial ? dash : 0);
    auto found = source.sessions.find(name);
    Session& session =
        (found != source.sessions.end() ? found : source.sessions.emplace(name, Session()).first)
            ->second;
    if (serial && !session.is_new(*serial)) {
      return;
    }
    session.events = {std::min(session.events.start, at), std::max(session.events.end, at)};
    if (event.type == kDown || event.type == kUp) {
      add_outage(source, session, event);
      return;
    }
    if (!is_chosen(selection.rules, event.rule)) {
      return;
    }
    if (event.type == kOccupancy) {
      Occupancy& zone = session.zones[event.rule];
      hold(source.counts, event.rule, zone, at);
      zone = {event.count, at};
    }
    if (window.contains(at)) {
      count(source.counts, event, at);
      add_places(event, event.frame_size.width > 0 ? event.frame_size : source.frame_size,
                 source.counts.places);
    }
  }

  void count(SourceCounts& source, const BriefRecord& event, UtcTime at) {
    const Flow flow = event.type == kOccupancy ? Flow::kInside : flow_of(event);
    Measures& measures = measures_at(source.rules[event.rule].series[{flow, event.label}],
                                     source.intervals.around(at).start);
    if (flow == Flow::kInside) {
      measures.max_occupancy = std::max(measures.max_occupancy, event.count);
      return;
    }
    ++measures.count;
    if (event.seconds && flow != Flow::kTriggered) {  // Only its end tells how long an alarm held.
      measures.add_dwell(*event.seconds, event.is_interrupted);
    }
    if (event.speed_kmh) {
      measures.speeds_kmh.push_back(static_cast<float>(*event.speed_kmh));
    }
  }

  /// Lists the rule's intervals. Without frames or a store's coverage, a source counts as watched
  /// from each run's first event to its last, but for its outages.
  void list_intervals(SourceTally& source, const std::string& name, const SpanSet& sessions) {
    RuleCounts& rule = source.counts.rules[name];
    Intervals& own = source.counts.intervals;
    const bool is_measured = !source.coverage[name].empty();
    const SpanSet& spans = is_measured ? source.coverage[name] : sessions;
    const SpanSet& held = source.held[name];
    const auto watched_in = [&](TimeSpan interval) {
      const TimeSpan part = in_window(interval);
      const Duration lost = is_measured ? Duration() : source.outages.overlap(part);
      const Duration watched = std::max(spans.overlap(part) - lost, Duration());
      return WatchedInterval{interval.end, watched, is_measured && watched > Duration(),
                             is_measured ? held.overlap(part) : watched};
    };
    const auto list = [&](TimeSpan interval) {
      if (rule.intervals.try_emplace(interval.start, watched_in(interval)).second) {
        check_rows(rows += std::ssize(rule.series));
      }
    };
    for (const auto& [start, end] : spans.ends_by_start()) {
      const TimeSpan span = in_window({start, end});
      check_rows(span.length() / own.length());
      own.for_each_in(span, [&](TimeSpan interval) {
        if (watched_in(interval).watched > Duration()) {
          list(interval);
        }
      });
    }
    for (const auto& [names, series] : rule.series) {
      for (const auto& [start, measures] : series) {
        if (!rule.intervals.contains(start)) {
          list(own.around(start));
        }
      }
    }
  }

  SourceCounts finish(SourceTally& source) {
    auto& rules = source.counts.rules;
    SpanSet sessions;
    for (const auto& [name, session] : source.sessions) {
      sessions.add(session.events);
    }
    for (const auto& [name, spans] : source.coverage) {
      if (!name.empty()) {
        rules.try_emplace(name);
      }
    }
    for (const auto& [name, session] : source.sessions) {
      for (const auto& [rule, zone] : session.zones) {
        rules.try_emplace(rule);
      }
    }
    for (const auto& [name, rule] : rules) {
      for (const auto& [start, end] : source.frames.ends_by_start()) {
        source.coverage[name].add({start, end});
      }
      source.held[name] = source.coverage[name].bridged(store::kMaxShortGap, source.outages);
    }
    // A run that stops leaves its zones as they are, so they hold until it stopped watching.
    for (auto& [name, session] : source.sessions) {
      const auto next = sessions.ends_by_start().upper_bound(session.events.end);
      const UtcTime limit = next != sessions.ends_by_start().end() ? next->first : UtcTime::max();
      for (auto& [rule, zone] : session.zones) {
        hold(source.counts, rule, zone,
             std::min(limit, source.held[rule].end_after(session.events.end)));
      }
    }
    for (auto& [name, rule] : rules) {
      complete_series(rule, source.two_way_lines.contains(name));
      list_intervals(source, name, sessions);
    }
    std::erase_if(rules, [](const auto& entry) { return entry.second.intervals.empty(); });
    return std::move(source.counts);
  }

  Intervals intervals;
  Selection selection;
  TimeSpan window{selection.since.value_or(UtcTime::min()),
                  selection.until.value_or(UtcTime::max())};
  std::map<std::string, SourceTally> sources[2];  ///< With dates, and without.
  std::set<std::string> left_out;
  std::int64_t cells = 0;  ///< The rows with events.
  std::int64_t rows = 0;
};

Counter::Counter(const Intervals& intervals, Selection selection)
    : state_(std::make_unique<State>(State{intervals, std::move(selection)})) {}

Counter::~Counter() = default;

const Selection& Counter::selection() const { return state_->selection; }

void Counter::add(const BriefRecord& record) {
  SourceTally* source = state_->source_of(record.source, record.is_dated);
  const UtcTime at = record.is_dated ? record.at : std::max(record.at, UtcTime());
  if (source != nullptr) {
    record.type ? state_->add_event(*source, record, at) : state_->add_frame(*source, record, at);
  }
}

void Counter::add(const store::Coverage& stretch, bool is_two_way) {
  SourceTally* source = state_->source_of(stretch.source, stretch.is_dated);
  if (source != nullptr && is_chosen(state_->selection.rules, stretch.rule)) {
    source->coverage[stretch.rule].add({stretch.since, std::max(stretch.since, stretch.until)});
    if (is_two_way) {
      source->two_way_lines.insert(stretch.rule);
    }
  }
}

std::vector<SourceCounts> Counter::finish() {
  std::vector<SourceCounts> all;
  for (auto& by_name : state_->sources) {
    for (auto& [name, source] : by_name) {
      SourceCounts counts = state_->finish(source);
      if (!counts.rules.empty() || !counts.places.cells.empty()) {
        all.push_back(std::move(counts));
      }
    }
  }
  return all;
}

}  // namespace framejet::reports
