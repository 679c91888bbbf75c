#include "sinks/sinks.hpp"

#include <algorithm>

#include "framejet/json.hpp"
#include "sinks/brokers/broker.hpp"

namespace framejet {
namespace {

class TextSink : public Sink {
 public:
  explicit TextSink(LineAccess access) : access_(std::move(access)) {}

  void close() override {
    if (access_.owns_file) {
      access_.file->close();
    }
  }
  void finish() override {
    if (access_.owns_file) {
      access_.file->finish();
    }
  }

 protected:
  void append(std::string lines, bool is_event) const {
    access_.file->push(
        {.lines = std::move(lines), .is_live = access_.is_live, .is_event = is_event},
        access_.stop);
  }

 private:
  LineAccess access_;
};

class JsonSink : public TextSink {
 public:
  JsonSink(LineAccess access, OutputConfig::Send send) : TextSink(std::move(access)), send_(send) {}

  void write(const Scene& scene) override {
    if (send_ == OutputConfig::Send::kAll) {
      append(to_json(scene.result) + '\n', /*is_event=*/false);
    }
  }
  void write_event(const Event& event) override {
    append(to_json(event) + '\n', /*is_event=*/true);
  }

 private:
  OutputConfig::Send send_;
};

class MotSink : public TextSink {
 public:
  MotSink(LineAccess access, std::span<const std::string> tracked)
      : TextSink(std::move(access)), tracked_(tracked) {}

  void write(const Scene& scene) override {
    append(to_mot_text(scene.result, tracked_), /*is_event=*/false);
  }

 private:
  std::span<const std::string> tracked_;
};

class BrokerSink : public Sink {
 public:
  BrokerSink(Publisher& publisher, const OutputConfig& output, const Source& source, bool is_live)
      : publisher_(publisher),
        messages_(parse_endpoint(output), source.name, is_live),
        send_(output.send) {}

  void write(const Scene& scene) override {
    if (send_ == OutputConfig::Send::kAll) {
      publisher_.post(messages_.frame(to_json(scene.result)));
    } else {
      publisher_.check();  // The first event may be hours away.
    }
  }
  void write_event(const Event& event) override {
    publisher_.post(messages_.event(to_json(event)));
  }

 private:
  Publisher& publisher_;
  MessageBuilder messages_;
  OutputConfig::Send send_;
};

class VideoSink : public Sink {
 public:
  VideoSink(std::unique_ptr<VideoWriter> video, std::shared_ptr<cuda::Gpu> gpu)
      : video_(std::move(video)), annotator_(std::move(gpu)) {}

  void write(const Scene& scene) override {
    video_->write(annotator_.picture_of(scene.frame), scene.frame.time, scene.frame.duration,
                  annotator_.overlay_of(scene));
  }
  void close() override { video_->close(); }
  void finish() override { video_->finish(); }

 private:
  std::unique_ptr<VideoWriter> video_;
  Annotator annotator_;
};

class ImageSink : public Sink {
 public:
  ImageSink(ImageOutput::Options options, std::function<std::string(const Frame&)> path_for,
            std::shared_ptr<cuda::Gpu> gpu)
      : images_(std::move(options)), path_for_(std::move(path_for)), annotator_(std::move(gpu)) {}

  void write(const Scene& scene) override {
    images_.write(path_for_(scene.frame), annotator_.picture_of(scene.frame),
                  annotator_.overlay_of(scene));
  }
  void close() override { images_.close(); }
  void finish() override { images_.finish(); }

 private:
  ImageOutput images_;
  std::function<std::string(const Frame&)> path_for_;
  Annotator annotator_;
};

}  // namespace

std::string to_mot_text(const FrameResult& result, std::span<const std::string> tracked_stages) {
  std::string lines;
  for (const Object& object : result.objects) {
    const auto stage = std::ranges::find(tracked_stages, object.stage);
    std::int64_t id = -1;
    if (stage != tracked_stages.end()) {
      if (!object.track || object.state == TargetState::kLost) {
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

std::unique_ptr<Sink> make_json_sink(LineAccess access, OutputConfig::Send send) {
  return std::make_unique<JsonSink>(std::move(access), send);
}

std::unique_ptr<Sink> make_mot_sink(LineAccess access,
                                    std::span<const std::string> tracked_stages) {
  return std::make_unique<MotSink>(std::move(access), tracked_stages);
}

std::unique_ptr<Sink> make_broker_sink(Publisher& publisher, const OutputConfig& output,
                                       const Source& source, bool is_live) {
  return std::make_unique<BrokerSink>(publisher, output, source, is_live);
}

std::unique_ptr<Sink> make_video_sink(std::unique_ptr<VideoWriter> video,
                                      std::shared_ptr<cuda::Gpu> gpu) {
  return std::make_unique<VideoSink>(std::move(video), std::move(gpu));
}

std::unique_ptr<Sink> make_image_sink(ImageOutput::Options options,
                                      std::function<std::string(const Frame&)> path_for,
                                      std::shared_ptr<cuda::Gpu> gpu) {
  return std::make_unique<ImageSink>(std::move(options), std::move(path_for), std::move(gpu));
}

}  // namespace framejet
