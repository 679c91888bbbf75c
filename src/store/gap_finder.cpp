#include "store/gap_finder.hpp"

#include <algorithm>
#include <utility>

namespace framejet::store {
namespace {

constexpr std::chrono::milliseconds kMinGap(500);
/// Sampling with `fps` and a camera's jitter make steps uneven by less than this.
constexpr int kUsualStepsPerGap = 3;
constexpr std::size_t kRememberedSteps = 15;
/// In the long run one stretch begins in this time, and at first kMaxBurst may.
constexpr std::chrono::seconds kTimePerStretch(10);
constexpr int kMaxBurst = 30;

bool is_gap(UtcTime::duration step, UtcTime::duration usual) {
  return step > kMinGap && step > kUsualStepsPerGap * usual;
}

}  // namespace

GapFinder::GapFinder(std::optional<double> sample_fps)
    : sample_period_(seconds_after({}, sample_fps ? 1 / *sample_fps : 0).time_since_epoch()) {}

GapFinder::Duration GapFinder::usual_step() const {
  if (steps_.empty()) {
    return sample_period_;
  }
  std::vector<Duration> steps = steps_;
  const auto median = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, median);
  return std::max(*median, sample_period_);
}

void GapFinder::note_step(Duration step) {
  if (steps_.size() == kRememberedSteps) {
    steps_.erase(steps_.begin());
  }
  steps_.push_back(step);
}

void GapFinder::begin_stretch(UtcTime since) {
  since_ = since;
  lost_ = {};
}

GapFinder::Stretch GapFinder::add_frame(UtcTime now) {
  const Duration ahead = now - last_.value_or(now);
  const bool is_long_gap = ahead > kMaxShortGap && !steps_.empty() && is_gap(ahead, usual_step());
  if (is_long_gap) {
    note_step(ahead);  // The source may have become this slow.
  } else if (-ahead > kMinGap) {
    steps_.clear();  // Another run begins, which may have another rate.
  }
  if (!last_ || is_long_gap || -ahead > kMinGap) {
    begin_stretch(now);
    last_ = budget_spent_until_ = now;
  }
  if (now > *last_) {
    const UtcTime before = *std::exchange(last_, now);
    const Duration step = now - before;
    // A long first step counts as lost until the second one shows whether it is usual.
    if (steps_.size() == 1 && lost_ > Duration()) {
      begin_stretch(is_gap(lost_, step) ? before : since_);
    }
    const bool is_first = steps_.empty();
    const bool is_lost = step > kMinGap && is_gap(step, usual_step());
    lost_ += is_lost ? step : Duration();
    note_step(step);
    if (!is_first && lost_ > Duration() &&
        budget_spent_until_ - now < kMaxBurst * kTimePerStretch) {
      budget_spent_until_ = std::max(budget_spent_until_, now) + kTimePerStretch;
      begin_stretch(is_lost ? now : before);
    }
  }
  return {since_, *last_ - lost_};
}

}  // namespace framejet::store
