#include "pipeline/event_images.hpp"

#include "media/writer.hpp"
#include "pipeline/line_file.hpp"

namespace framejet {

void EventImages::save(RaisedEvent& raised, const Scene* scene) {
  if (raised.image_pattern.empty()) {
    return;
  }
  path_ = plan_.event_image_path(raised.image_pattern, source_, raised.event);
  make_folders_for(path_);
  if (raised.crop) {
    write_image_file(path_, downloader_.fetch(*raised.crop), [](const Canvas&, const Box&) {});
  } else if (scene != nullptr) {
    if (!snapshots_) {
      snapshots_ = open_annotated_images([this](const FrameResult&) { return path_; }, gpu_);
    }
    snapshots_->write({scene->frame, scene->result, scene->rules, &raised.event});
  }
  raised.event.image = path_;
}

}  // namespace framejet
