#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "framejet/status.hpp"

namespace framejet {

struct Scene;
namespace cuda {
class Gpu;
}

/// What the HTTP server and the governor may do to a run, from any thread.
class RunHandle {
 public:
  /// The GPU is where the frame's pixels lie, or null.
  using FrameVisitor = std::function<void(const Scene&, const std::shared_ptr<cuda::Gpu>&)>;

  virtual ~RunHandle() = default;

  // Pipeline documents these.
  virtual Status status() const = 0;
  /// Returns the name that it got, or for a folder that of its first source.
  virtual std::string add_source(const SourceConfig& source,
                                 const std::vector<RuleConfig>& rules) = 0;
  virtual bool remove_source(const std::string& name) = 0;

  /// Calls `look` on the source's own thread with its next finished frame, so it must be brief: a
  /// copy of the frame keeps its pixels. False, and no call, if none comes in time.
  virtual bool visit_next_frame(const std::string& source, std::chrono::milliseconds timeout,
                                const FrameVisitor& visit) = 0;

  /// Lets this share of a live source's frames through to the stages, evenly spaced.
  virtual void set_keep_ratio(const std::string& source, double ratio) = 0;
};

}  // namespace framejet
