#pragma once

#include <vector>

#include "cascade/flow.hpp"
#include "cascade/frame_window.hpp"

namespace framejet {

/// An async stage's work for one source. Each errand is a job of its own, on one object and a copy
/// of its pixels, so no frame waits for it. It passes through the stages below too, and what they
/// find reaches the frames through the track's memory.
class AsyncJobs {
 public:
  AsyncJobs(Stage& stage, const std::shared_ptr<cuda::Gpu>& gpu, FrameWindow& window)
      : stage_(stage), window_(window), copier_(gpu, gpu) {}

  Flow& flow() { return flow_; }

  /// Starts as many as there is room for, those first whose last was longest ago.
  void send(Job& job, std::vector<Roi*> due);
  void advance();
  /// Their tracks no longer wait for those that are unfinished.
  void abandon();

 private:
  std::unique_ptr<Job> prepare(Job& job, const Roi& roi);

  Stage& stage_;
  FrameWindow& window_;
  CropCopier copier_;
  Flow flow_;
};

}  // namespace framejet
