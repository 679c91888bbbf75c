#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/timing/stopwatch.hpp"
#include "sinks/pictures/annotator.hpp"
#include "sinks/sink_table.hpp"
#include "store/event_writer.hpp"
#include "store/gap_finder.hpp"

namespace framejet {

/// Tells the store when each of one source's rules was watching.
class CoverageLog {
 public:
  CoverageLog(store::EventWriter& writer, const SinkSpec& spec, std::optional<double> sample_fps)
      : writer_(writer), spec_(spec), fresh_gaps_(sample_fps) {}

  /// Call before a recording's first frame. Its frames then replace the `earlier` coverage.
  void begin_recording(std::optional<std::string> origin, std::vector<store::CoveredPart> earlier);
  /// Call if the recording was read to its very end. What is stored past that is replaced too.
  void end_recording() { replaced_until_ = std::numeric_limits<double>::infinity(); }

  /// Call before the frame's events are stored, so that retention deletes the coverage first.
  void add_frame(const Scene& scene);
  /// The time up to the next frame is not watched.
  void note_outage();
  void flush();

 private:
  struct Watch {
    store::GapFinder gaps;
    UtcTime unbroken_since;   ///< The end of the latest gap.
    store::Coverage stretch;  ///< Its latest row.
    std::optional<store::SettingKind> ways;
  };

  /// Saves which directions a line reports, so that a report can show zeros for a quiet one.
  void note_directions(const RuleConfig& rule);
  void remove_replaced();

  store::EventWriter& writer_;
  const SinkSpec& spec_;
  const store::GapFinder fresh_gaps_;
  std::optional<std::string> origin_;
  std::vector<store::CoveredPart> earlier_;
  std::optional<double> replaced_from_;  ///< The part of `earlier_` that the next flush removes.
  double replaced_until_ = 0;
  std::map<std::string, Watch> open_;  ///< By rule.
  Stopwatch unsaved_;
};

}  // namespace framejet
