#include "sinks/pictures/image_queue.hpp"
#include "sinks/sink.hpp"

namespace framejet {
namespace {

class ImageSink final : public Sink {
 public:
  ImageSink(const OutputContext& context, const OpenSource& source)
      : context_(context),
        source_(source.source),
        if_exists_(context.plan.if_exists(source_, source.is_live)),
        images_({context.monitor, if_exists_, source.is_live, source.stop}),
        annotator_(source.gpu) {}

  void write(const Scene& scene) override {
    const std::string path = context_.plan.image_path(context_.spec, source_, scene.frame);
    if (if_exists_ == IfExists::kReplace) {
      context_.plan.check_image(path);
    }
    images_.write(path, annotator_.picture_of(scene.frame), annotator_.overlay_of(scene));
  }
  void close() override { images_.close(); }
  void finish() override { images_.finish(); }

 private:
  const OutputContext& context_;
  const Source& source_;
  IfExists if_exists_;
  ImageQueue images_;
  Annotator annotator_;
};

}  // namespace

std::unique_ptr<Output> open_images(OutputContext context) {
  return open_unshared_output<ImageSink>(std::move(context));
}

}  // namespace framejet
