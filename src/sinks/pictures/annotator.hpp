#pragma once

#include <memory>
#include <span>
#include <vector>

#include "analytics/rule_evaluator.hpp"
#include "framejet/results.hpp"
#include "media/encode/writer.hpp"
#include "media/frame.hpp"
#include "media/pixels/downloader.hpp"

namespace framejet {

namespace draw {
class Painter;
struct RuleOverlay;
}  // namespace draw

/// A frame, and all that is drawn on it.
struct Scene {
  const Frame& frame;
  const FrameResult& result;
  std::span<const RuleEvaluator> rules;
  const Event* event = nullptr;  ///< Its object is marked out.
};

/// Its lines and zones with their counts, and the object of its event.
std::vector<draw::RuleOverlay> overlays_of(const Scene& scene);

/// Prepares one source's frames for an annotated output. One thread at a time.
class Annotator {
 public:
  /// `gpu` is where frames may lie, or null.
  explicit Annotator(std::shared_ptr<cuda::Gpu> gpu);
  ~Annotator();

  /// In host memory. It is valid until the next call, and while the frame lives.
  Picture picture_of(const Frame& frame) { return downloader_.fetch(frame); }
  /// Draws the scene's results. It is valid while the scene lives.
  Overlay overlay_of(const Scene& scene);

 private:
  Downloader downloader_;
  std::unique_ptr<draw::Painter> painter_;
};

}  // namespace framejet
