#include "pipeline/source_run.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/trace.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

/// Tells the stages, for as long as it lives, that more frames can come without any leaving.
class Feeding {
 public:
  explicit Feeding(std::span<Stage* const> stages) : stages_(stages) {
    std::ranges::for_each(stages_, &Stage::add_feeder);
  }
  Feeding(const Feeding&) = delete;
  Feeding& operator=(const Feeding&) = delete;
  ~Feeding() { std::ranges::for_each(stages_, &Stage::remove_feeder); }

 private:
  std::span<Stage* const> stages_;
};

Object make_object(const Stage& stage, const Detection& detection, std::int64_t track) {
  const std::vector<std::string>& labels = stage.labels();
  const bool has_label = detection.class_id >= 0 && detection.class_id < std::ssize(labels);
  return {.stage = stage.config().name,
          .class_id = detection.class_id,
          .label = has_label ? labels[detection.class_id] : "",
          .score = detection.score,
          .box = detection.box,
          .track = track > 0 ? std::optional(track) : std::nullopt};
}

}  // namespace

template <typename Step>
void SourceRun::attempt_reading(Step step) {
  std::string message;
  try {
    step();
  } catch (const SourceError& error) {
    message = error.what();
  } catch (const std::exception& error) {
    message = fmt::format("{}: {}", source_.name, error.what());
  }
  // A read that was interrupted fails too, through no fault of the source.
  if (!message.empty() && !shared_.control.is_stopping()) {
    log::error("{}", message);
    work_.summary.error = message;
  }
}

SourceRun::SourceRun(const Source& source, const std::function<std::unique_ptr<Reader>()>& open,
                     const Shared& shared, SourceWork& work)
    : source_(source), shared_(shared), work_(work) {
  attempt_reading([&] {
    reader_ = open();
    read_next();
    expected_frames_ = reader_->expected_frames();
  });
  if (const auto most = shared_.max_frames) {
    expected_frames_ = std::min(expected_frames_.value_or(*most), *most);
  }
}

void SourceRun::read_next() {
  const TraceRange range("decode");
  next_frame_ = reader_->read();
  if (next_frame_) {
    work_.summary.hardware_decoding = reader_->uses_hardware();
    shared_.meter.frame_decoded();
  }
}

void SourceRun::run(std::vector<Stage*> stages, Credits credits) {
  if (shared_.control.is_stopping()) {
    return;
  }
  stages_ = std::move(stages);
  for (const Stage* stage : stages_) {
    const StageConfig& config = stage->config();
    std::optional<ByteTracker>& tracker = trackers_.emplace_back();
    if (config.track) {
      tracker.emplace(config.score, stage->labels());
    }
  }

  const Stopwatch stopwatch;
  FrameWindow window(credits);
  {
    const std::jthread finisher([&] { finish_all(window); });
    attempt_reading([&] { decode_all(window); });
    window.close();
  }
  if (work_.summary.error.empty() && reader_ && reader_->skipped_files()) {
    work_.summary.error = fmt::format("{}: some of its files could not be read", source_.name);
  }
  finish_sinks();
  work_.running_seconds = stopwatch.seconds();
}

void SourceRun::decode_all(FrameWindow& window) {
  const int stage_count = static_cast<int>(stages_.size());
  std::optional<Feeding> feeding(std::in_place, stages_);
  for (std::int64_t count = 1; next_frame_; ++count) {
    FrameWindow::Job& job = window.add(*std::exchange(next_frame_, std::nullopt), stage_count);
    for (int i = 0; i < stage_count; ++i) {
      stages_[i]->submit({&window, &job, i});
    }
    if (count == shared_.max_frames) {
      return;
    }
    if (!window.has_credit()) {
      feeding.reset();
      window.wait_for_credit();
      feeding.emplace(stages_);
    }
    if (shared_.control.is_stopping()) {
      return;
    }
    const Stopwatch stopwatch;
    read_next();
    work_.decode_seconds += stopwatch.seconds();
  }
}

void SourceRun::finish_all(FrameWindow& window) {
  double share_left = 1;
  bool healthy = true;  // After a failure the frames only drain, so that no output has a gap.
  while (const FrameWindow::Job* job = window.wait_for_oldest()) {
    healthy = healthy && !job->failed && shared_.control.attempt([&] {
      const Stopwatch stopwatch;
      FrameResult result = make_result(*job);
      const double track_seconds = stopwatch.seconds();
      write(job->frame, result);
      work_.objects += std::ssize(result.objects);
      shared_.results.push(std::move(result));
      work_.track_seconds += track_seconds;
      work_.output_seconds += stopwatch.seconds() - track_seconds;
    });
    window.remove_oldest();
    if (healthy) {
      const double share =
          expected_frames_ > 0 ? std::min(share_left, 1.0 / *expected_frames_) : 0.0;
      share_left -= share;
      ++work_.summary.frames;
      shared_.meter.frame_finished(share);
    }
  }
  shared_.meter.source_finished(share_left);
}

FrameResult SourceRun::make_result(const FrameWindow::Job& job) {
  const TraceRange range("track");
  const Size size = job.frame.picture.upright_size();
  FrameResult result{.source = source_.name,
                     .file = job.frame.file,
                     .frame = job.frame.index,
                     .time = job.frame.time,
                     .width = size.width,
                     .height = size.height};
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    if (std::optional<ByteTracker>& tracker = trackers_[i]) {
      for (const auto& tracked : tracker->update(job.answers[i], size.width, size.height)) {
        result.objects.push_back(make_object(*stages_[i], tracked.detection, tracked.track));
      }
    } else {
      for (const Detection& detection : job.answers[i]) {
        result.objects.push_back(make_object(*stages_[i], detection, 0));
      }
    }
  }
  return result;
}

void SourceRun::write(const Frame& frame, const FrameResult& result) {
  const TraceRange range("output");
  if (sinks_.empty()) {
    for (const Target& target : shared_.outputs.targets()) {
      sinks_.push_back(shared_.outputs.open(target, source_));
    }
  }
  for (const std::unique_ptr<Sink>& sink : sinks_) {
    sink->write(frame, result);
  }
}

void SourceRun::finish_sinks() {
  // An earlier run's results must not pass for those of a source that has no frames.
  if (work_.summary.frames == 0 && work_.summary.error.empty() && !shared_.control.is_stopping()) {
    log::warning("{}: there are no frames to read", source_.name);
    for (const Target& target : shared_.outputs.targets()) {
      if (target.kind == Target::Kind::kJsonLines || target.kind == Target::Kind::kMotText) {
        sinks_.push_back(shared_.outputs.open(target, source_));
      }
    }
  }
  const Stopwatch stopwatch;
  for (const std::unique_ptr<Sink>& sink : sinks_) {
    shared_.control.attempt([&] { sink->finish(); });
  }
  work_.output_seconds += stopwatch.seconds();
}

}  // namespace framejet
