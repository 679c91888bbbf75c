#pragma once

#include <memory>
#include <span>
#include <vector>

#include "analytics/rule_evaluator.hpp"
#include "framejet/results.hpp"
#include "media/encode/writer.hpp"
#include "media/frame.hpp"
#include "media/pixels/downloader.hpp"

struct AVFrame;

namespace framejet {

class VideoCanvas;

namespace draw {
class Painter;
struct RuleOverlay;
}  // namespace draw

/// A frame with everything that can be drawn on it: its results and the rules' state.
struct Scene {
  const Frame& frame;
  const FrameResult& result;
  std::span<const RuleEvaluator> rules;
  const Event* event = nullptr;  ///< If set, its object is highlighted.
};

/// The shapes for a scene's lines and zones with their counts, and for its event's object.
std::vector<draw::RuleOverlay> overlays_of(const Scene& scene);

/// Downloads one source's frames and draws results on them. Not thread-safe.
class Annotator {
 public:
  /// `gpu` is the device that holds the frames, or null for host memory.
  explicit Annotator(std::shared_ptr<cuda::Gpu> gpu);
  ~Annotator();

  /// The frame's pixels in host memory, valid until the next call and while the frame lives.
  Picture picture_of(const Frame& frame) { return downloader_.fetch(frame); }
  /// Draws the scene's results. It must not outlive the scene.
  Overlay overlay_of(const Scene& scene);
  /// The annotated frame for a video encoder. All frames get the size of the first.
  std::shared_ptr<AVFrame> draw_video_frame(const Scene& scene);

 private:
  Downloader downloader_;
  std::unique_ptr<draw::Painter> painter_;
  std::unique_ptr<VideoCanvas> canvas_;
};

}  // namespace framejet
