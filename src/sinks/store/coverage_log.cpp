#include "sinks/store/coverage_log.hpp"

#include <algorithm>
#include <utility>

namespace framejet {
namespace {

/// Retention deletes whole stretches, so they are kept short.
constexpr std::chrono::hours kMaxStretch(1);
/// A kill loses up to this much coverage.
constexpr double kSaveSeconds = 5;

}  // namespace

void CoverageLog::begin_recording(std::optional<std::string> origin,
                                  std::vector<store::CoveredPart> earlier) {
  origin_ = std::move(origin);
  earlier_ = std::move(earlier);
}

void CoverageLog::add_frame(const Scene& scene) {
  static const TimeZone kUtc = TimeZone::named("UTC");
  const FrameResult& frame = scene.result;
  if (!frame.file.empty()) {
    return;  // A picture covers no time.
  }
  const std::string& date = frame.recorded.empty() ? frame.timestamp : frame.recorded;
  const std::optional<UtcTime> dated = try_parse_date_time(date, kUtc);
  const UtcTime now = dated.value_or(seconds_after({}, frame.time));
  replaced_from_ = replaced_from_.value_or(frame.time);
  replaced_until_ = frame.time;

  std::erase_if(open_, [&](const auto& entry) {
    const bool is_removed =
        !entry.first.empty() && std::ranges::none_of(scene.rules, [&](auto& one) {
          return one.config().name == entry.first;
        });
    if (is_removed) {
      writer_.extend_coverage({entry.second.stretch});
    }
    return is_removed;
  });
  const auto cover = [&](const std::string& rule) {
    if (!spec_.passes_rule(rule)) {
      return;
    }
    const auto [entry, is_new] = open_.try_emplace(rule, Watch{fresh_gaps_});
    Watch& watch = entry->second;
    store::Coverage& stretch = watch.stretch;
    const auto [start, until] = watch.gaps.add_frame(now);
    const bool follows = std::exchange(watch.unbroken_since, start) == start && !is_new;
    if (follows) {
      stretch.until = std::max(stretch.until, until);
    }
    if (follows && until - stretch.since < kMaxStretch) {
      return;
    }
    if (!is_new) {
      writer_.extend_coverage({stretch});
    }
    const UtcTime since = follows ? until : start;
    const double time = frame.time - std::chrono::duration<double>(now - since).count();
    stretch = {frame.source, rule, dated.has_value(), since, until, origin_, time};
    writer_.begin_coverage(stretch);
  };
  cover("");
  for (const RuleEvaluator& rule : scene.rules) {
    cover(rule.config().name);
    note_directions(rule.config());
  }
  if (unsaved_.seconds() > kSaveSeconds) {
    flush();
  }
}

void CoverageLog::note_outage() {
  for (auto& [rule, watch] : open_) {
    watch.gaps.note_outage();
  }
}

void CoverageLog::note_directions(const RuleConfig& rule) {
  const auto watch = open_.find(rule.name);
  const auto ways = rule.direction ? store::SettingKind::kOneWay : store::SettingKind::kTwoWay;
  if (!rule.line.empty() && watch != open_.end() &&
      std::exchange(watch->second.ways, ways) != ways) {
    writer_.save_setting(ways, {rule.name, ""});
  }
}

void CoverageLog::flush() {
  std::vector<store::Coverage> stretches;
  stretches.reserve(open_.size());
  for (const auto& [rule, watch] : open_) {
    stretches.push_back(watch.stretch);
  }
  writer_.extend_coverage(std::move(stretches));
  remove_replaced();
  unsaved_ = Stopwatch();
}

void CoverageLog::remove_replaced() {
  if (earlier_.empty() || !replaced_from_) {
    return;
  }
  const double from = *std::exchange(replaced_from_, replaced_until_);
  std::vector<store::CoveredPart> parts;
  for (store::CoveredPart part : earlier_) {
    if (part.from <= replaced_until_ && from <= part.to) {
      part.from = from;
      part.to = replaced_until_;
      parts.push_back(std::move(part));
    }
  }
  writer_.remove_coverage(std::move(parts));
}

}  // namespace framejet
