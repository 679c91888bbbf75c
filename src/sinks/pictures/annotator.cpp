#include "sinks/pictures/annotator.hpp"

#include <fmt/core.h>

#include "draw/painter.hpp"
#include "media/encode/video_canvas.hpp"
#include "media/pixels/render.hpp"
#include "tasks/task_table.hpp"

namespace framejet {

std::vector<draw::RuleOverlay> overlays_of(const Scene& scene) {
  std::vector<draw::RuleOverlay> marks;
  for (const RuleEvaluator& rule : scene.rules) {
    const RuleConfig& config = rule.config();
    const RuleCounts counts = rule.counts();
    if (!config.line.empty()) {
      marks.push_back({config.line, false,
                       fmt::format("{}: {} in, {} out", config.name, counts.in, counts.out)});
    } else if (!config.zone.empty()) {
      marks.push_back({config.zone, true, fmt::format("{}: {}", config.name, counts.inside),
                       counts.triggered > 0});
    }
  }
  if (scene.event != nullptr && scene.event->object) {
    const Box& box = scene.event->object->box;
    const auto at = [&](double x, double y) {
      return Position{x / scene.result.width, y / scene.result.height};
    };
    marks.push_back(
        {{at(box.x1, box.y1), at(box.x2, box.y1), at(box.x2, box.y2), at(box.x1, box.y2)},
         true,
         scene.event->rule,
         true});
  }
  return marks;
}

Annotator::Annotator(std::shared_ptr<cuda::Gpu> gpu) : downloader_(std::move(gpu)) {}

Annotator::~Annotator() = default;

Overlay Annotator::overlay_of(const Scene& scene) {
  if (!painter_) {  // Made on first use, since a painter loads the fonts.
    painter_ = std::make_unique<draw::Painter>(task_drawings());
  }
  return [this, &scene](const Canvas& canvas, const Box& area) {
    painter_->draw(canvas, scene.result, overlays_of(scene), area);
  };
}

std::shared_ptr<AVFrame> Annotator::draw_video_frame(const Scene& scene) {
  const Picture picture = picture_of(scene.frame);
  if (!canvas_) {
    canvas_ = std::make_unique<VideoCanvas>(picture);
  }
  const Box area = canvas_->show(picture);
  overlay_of(scene)(canvas_of(canvas_->frame()), area);
  return av::FramePtr(av::allocated(av_frame_clone(&canvas_->frame())));
}

}  // namespace framejet
