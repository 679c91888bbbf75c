#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <vector>

#include "base/timing/date_time.hpp"

namespace framejet::store {

/// A longer gap ends its stretch at once, and a zone's count does not last over it.
inline constexpr std::chrono::seconds kMaxShortGap(10);

/// Splits the times of one source's frames into the stretches in which it was watched. A gap is a
/// step that is long enough to miss an object in, and well above the source's usual step.
///
/// An overloaded camera may have a gap every second. To bound the number of stretches, such gaps
/// are joined into one every few seconds, which keeps the total of the watched time right.
class GapFinder {
 public:
  struct Stretch {
    UtcTime since;
    UtcTime until;
  };

  GapFinder() = default;
  /// `sample_fps` is the source's `fps`, if it has one.
  explicit GapFinder(std::optional<double> sample_fps);

  /// The next frame begins a stretch, however soon it comes.
  void note_outage() { last_.reset(); }
  /// Returns the current stretch. It has another `since` if the one before it has ended.
  Stretch add_frame(UtcTime now);

 private:
  using Duration = UtcTime::duration;

  Duration usual_step() const;
  void note_step(Duration step);
  void begin_stretch(UtcTime since);

  Duration sample_period_{};
  std::optional<UtcTime> last_;
  UtcTime since_;
  Duration lost_{};              ///< Gaps since `since_` that have not ended the stretch yet.
  std::vector<Duration> steps_;  ///< The latest ones, oldest first.
  UtcTime budget_spent_until_;   ///< Each gap that ends a stretch moves it on.
};

}  // namespace framejet::store
