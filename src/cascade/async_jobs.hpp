#pragma once

#include <vector>

#include "cascade/flow.hpp"
#include "cascade/frame_window.hpp"

namespace framejet {

/// Runs an `async` stage and its descendants for one source. Each job holds one object and a copy
/// of its pixels, so no frame waits for it. Results reach later frames through the TrackState.
class AsyncJobs {
 public:
  AsyncJobs(Stage& stage, const std::shared_ptr<cuda::Gpu>& gpu, FrameWindow& window)
      : stage_(stage), window_(window), copier_(gpu, gpu) {}

  Flow& flow() { return flow_; }

  /// Starts as many jobs as there is room for, least recently served objects first.
  void send(Job& job, std::vector<Roi*> due);
  void advance();
  /// Stops tracks from waiting for their unfinished jobs.
  void abandon();

 private:
  std::unique_ptr<Job> prepare(Job& job, const Roi& roi);

  Stage& stage_;
  FrameWindow& window_;
  CropCopier copier_;
  Flow flow_;
};

}  // namespace framejet
