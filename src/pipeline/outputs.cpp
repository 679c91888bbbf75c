#include "pipeline/outputs.hpp"

#include <algorithm>

#include "framejet/error.hpp"
#include "framejet/json.hpp"

namespace framejet {
namespace {

class TextSink : public Sink {
 public:
  using Format = std::function<std::string(const FrameResult&)>;

  TextSink(std::shared_ptr<LineFile> file, bool owns_file, Format format)
      : file_(std::move(file)), owns_file_(owns_file), format_(std::move(format)) {}

  void write(const Frame& /*frame*/, const FrameResult& result) override {
    file_->append(format_(result));
  }
  void finish() override {
    if (owns_file_) {
      file_->close();
    }
  }

 private:
  std::shared_ptr<LineFile> file_;
  bool owns_file_;
  Format format_;
};

class PictureSink : public Sink {
 public:
  explicit PictureSink(std::unique_ptr<AnnotatedWriter> writer) : writer_(std::move(writer)) {}

  void write(const Frame& frame, const FrameResult& result) override {
    writer_->write(frame, result);
  }
  void finish() override { writer_->finish(); }

 private:
  std::unique_ptr<AnnotatedWriter> writer_;
};

}  // namespace

std::string to_mot_text(const FrameResult& result, std::span<const std::string> tracked_stages) {
  std::string lines;
  for (const Object& object : result.objects) {
    const auto stage = std::ranges::find(tracked_stages, object.stage);
    std::int64_t id = -1;
    if (stage != tracked_stages.end()) {
      if (!object.track) {
        continue;
      }
      id = (*object.track - 1) * std::ssize(tracked_stages) + (stage - tracked_stages.begin()) + 1;
    }
    const Box& box = object.box;
    lines += fmt::format("{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.4f},-1,-1,-1\n", result.frame + 1,
                         id, box.x1, box.y1, box.width(), box.height(), object.score);
  }
  return lines;
}

Outputs::Outputs(OutputPlan plan, std::span<const StageConfig> stages,
                 std::shared_ptr<cuda::Gpu> gpu)
    : plan_(std::move(plan)), gpu_(std::move(gpu)) {
  for (const StageConfig& stage : stages) {
    if (stage.track) {
      tracked_stages_.push_back(stage.name);
    }
  }
}

std::unique_ptr<Sink> Outputs::open(const Target& target, const Source& source) {
  if (target.kind == Target::Kind::kImages) {
    const auto path_for = [this, target, &source](const FrameResult& result) {
      std::string image = plan_.image_path(target, source, result.frame, result.file);
      make_folders_for(image);
      return image;
    };
    return std::make_unique<PictureSink>(open_annotated_images(path_for, gpu_));
  }
  const std::string path = OutputPlan::path(target, source);
  if (target.kind == Target::Kind::kVideo) {
    make_folders_for(path);
    return std::make_unique<PictureSink>(open_annotated_video(path, gpu_));
  }
  TextSink::Format format = [](const FrameResult& result) { return to_json(result) + '\n'; };
  if (target.kind == Target::Kind::kMotText) {
    format = [this](const FrameResult& result) { return to_mot_text(result, tracked_stages_); };
  }
  const bool owns_file = target.is_per_source();
  return std::make_unique<TextSink>(
      owns_file ? std::make_shared<LineFile>(path) : shared_file(path), owns_file, format);
}

std::shared_ptr<LineFile> Outputs::shared_file(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (!shared_files_.contains(path)) {
    shared_files_.emplace(path, std::make_shared<LineFile>(path));
  }
  return shared_files_.at(path);
}

void Outputs::finish() {
  // If one throws, the others complete as they are destroyed.
  for (const auto& [path, file] : std::exchange(shared_files_, {})) {
    file->close();
  }
}

}  // namespace framejet
