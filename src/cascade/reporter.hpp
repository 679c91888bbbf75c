#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analytics/rule_evaluator.hpp"
#include "cascade/job.hpp"

namespace framejet {

/// An event, and the picture that is to be saved for it.
struct RaisedEvent {
  Event event;
  std::string image_pattern;  ///< Empty if there is none.
  std::optional<Frame> crop;  ///< Without it, the picture is the annotated frame.
};

struct Report {
  FrameResult result;
  std::vector<RaisedEvent> events;
};

/// Turns one source's finished jobs into records, in frame order.
class Reporter {
 public:
  /// `gpu` is where the frames lie. The records of a live source say when their frames arrived.
  Reporter(std::string source, const StageTree& tree, std::vector<Rule> rules,
           const std::shared_ptr<cuda::Gpu>& gpu, bool is_live);

  /// It takes the job's objects.
  Report report(Job& job);
  /// For the tracks that were alive in the last frame.
  std::vector<RaisedEvent> report_end(std::vector<std::shared_ptr<Track>> tracks);
  /// Gives it its id, its source, and the last frame's number and time.
  RaisedEvent raise(Event event, const std::string& image_pattern);

  std::span<const RuleEvaluator> evaluators() const { return evaluators_; }

 private:
  void note_sightings(Job& job);
  void keep_if_best(const Roi& roi, const Frame& frame);
  FrameResult assemble(Job& job) const;
  void raise_all(std::vector<Event> events, const std::string& image_pattern,
                 std::vector<RaisedEvent>& raised);
  void raise_endings(std::vector<RaisedEvent>& events);
  std::chrono::system_clock::time_point on_wall_clock(std::chrono::steady_clock::time_point time);

  std::string source_;
  const StageTree& tree_;
  std::vector<RuleEvaluator> evaluators_;
  std::map<std::string, TrackClasses> classes_;  ///< By the name of the stage.
  CropCopier copier_;
  /// Those with errands under way wait here, for their last results.
  std::vector<std::shared_ptr<Track>> ending_;
  FrameStamp now_;
  bool is_live_;
  std::chrono::nanoseconds wall_offset_{};  ///< From the steady clock.
  std::uint64_t id_prefix_;
  std::int64_t raised_ = 0;
};

}  // namespace framejet
