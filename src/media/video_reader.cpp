#include "media/video_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/log.hpp"
#include "framejet/error.hpp"
#include "media/decoder.hpp"
#include "media/delivery.hpp"
#include "media/demuxer.hpp"
#include "media/timeline.hpp"

namespace framejet {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

class VideoReader final : public Reader {
 public:
  VideoReader(const MediaSource& source, const ReadOptions& options)
      : name_(source.name),
        options_(options),
        demuxer_(source.files.at(0), options.stop),
        delivery_(options.gpu),
        decoder_(demuxer_, name_, options, delivery_.stream(),
                 [this](bool lost) { note_damage(lost); }),
        // The limit is the one that the ffmpeg command uses.
        timeline_(demuxer_.period_seconds(), demuxer_.clock_may_jump() ? 10 : kEndless),
        orientation_(orientation_of(av::display_matrix(demuxer_.stream()))),
        expected_frames_(estimate_frames()) {}

  std::optional<Frame> read() override {
    try {
      return ended_ ? std::nullopt : next_in_part();
    } catch (const SourceError& error) {
      ended_ = true;
      throw SourceError("{}: {}", name_, error.what());
    }
  }

  std::optional<std::int64_t> expected_frames() const override { return expected_frames_; }
  bool skipped_files() const override { return false; }
  bool uses_hardware() const override { return uses_hardware_; }

 private:
  std::optional<Frame> next_in_part() {
    while (av::FramePtr decoded = decoder_.next()) {
      const bool is_first = !last_;
      const Timeline::Position position = place(*decoded);
      last_ = position;
      if (is_after_part(position.time, options_)) {
        end();
        return std::nullopt;
      }
      if (!is_before_part(position.time, options_)) {
        return deliver(std::move(decoded), position);
      }
      if (is_first) {  // Times count from it, so it had to be seen.
        seek();
      }
    }
    check_end();
    end();
    return std::nullopt;
  }

  Timeline::Position place(const AVFrame& frame) {
    if (!demuxer_.has_timestamps()) {
      return timeline_.advance(std::nullopt, decoder_.period_seconds());
    }
    const double tick = av_q2d(demuxer_.stream().time_base);
    std::optional<double> stamp;
    if (frame.best_effort_timestamp != AV_NOPTS_VALUE) {
      // Whole ticks are subtracted first, so that a clock far from 0 adds no rounding.
      first_tick_ = first_tick_.value_or(frame.best_effort_timestamp);
      stamp = (static_cast<double>(frame.best_effort_timestamp) - *first_tick_) * tick;
    }
    return timeline_.advance(stamp, av::frame_duration(frame) * tick);
  }

  Frame deliver(av::FramePtr decoded, const Timeline::Position& position) {
    uses_hardware_ = decoded->format == AV_PIX_FMT_CUDA;
    decoded->sample_aspect_ratio = demuxer_.pixel_aspect(*decoded);
    Frame frame = delivery_.deliver(std::move(decoded), orientation_);
    frame.index = position.index;
    frame.time = position.time;
    frame.duration = position.duration;
    return frame;
  }

  void seek() {
    // Frames just before a keyframe may be stored after it, and need the keyframe before.
    constexpr double kLeadSeconds = 1;
    const double time = options_.from_seconds - kLeadSeconds;
    const std::optional<double> stamp = timeline_.stamp_at(time);
    if (time > 0 && stamp && first_tick_ &&
        demuxer_.seek(*stamp + *first_tick_ * av_q2d(demuxer_.stream().time_base))) {
      decoder_.reset();
      timeline_.note_seek();
    }
  }

  void note_damage(bool lost) {
    if (lost) {
      timeline_.note_loss();
    }
    ++damaged_packets_;
    // Until a frame has come, and in a cut file, an error may yet tell the whole story.
    if (last_ && !demuxer_.is_cut() && reported_packets_ == 0) {
      reported_packets_ = 1;
      log::warning("{}: damaged data near {:.2f} s; frames may be missing or smeared", name_,
                   last_->time);
    }
  }

  void check_end() const {
    const std::string& failure = demuxer_.failure();
    if (!failure.empty()) {
      throw last_
          ? SourceError("{}, after frame {} at {:.2f} s", failure, last_->index, last_->time)
          : SourceError("{}, before its first frame", failure);
    }
    if (!last_ && !options_.stop.stop_requested()) {
      check_size_complaint(decoder_.first_damage());
      throw damaged_packets_ == 0
          ? SourceError("its video has no frames that can be decoded")
          : SourceError("none of its frames can be decoded: {}", decoder_.first_damage());
    }
  }

  void end() {
    ended_ = true;
    if (damaged_packets_ > reported_packets_ && !options_.stop.stop_requested()) {
      log::warning("{}: {} damaged packet(s) in all", name_, damaged_packets_);
    }
  }

  std::optional<std::int64_t> estimate_frames() const {
    const std::int64_t listed = demuxer_.stream().nb_frames;
    const std::optional<double> length = demuxer_.length_seconds();
    if (listed > 0 && options_.from_seconds <= 0 && !options_.to_seconds) {
      return listed;
    }
    if (!length) {
      return std::nullopt;
    }
    const double end = std::min(*length, options_.to_seconds.value_or(kEndless));
    return std::llround(std::max(end - options_.from_seconds, 0.0) / demuxer_.period_seconds());
  }

  std::string name_;
  ReadOptions options_;
  Demuxer demuxer_;
  Delivery delivery_;  // Before the decoder, which uses its stream.
  VideoDecoder decoder_;
  Timeline timeline_;
  Orientation orientation_;
  std::optional<std::int64_t> expected_frames_;

  std::optional<std::int64_t> first_tick_;
  std::optional<Timeline::Position> last_;
  std::int64_t damaged_packets_ = 0;
  std::int64_t reported_packets_ = 0;
  bool uses_hardware_ = false;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_video_reader(const MediaSource& source, const ReadOptions& options) {
  try {
    return std::make_unique<VideoReader>(source, options);
  } catch (const SourceError& error) {
    throw SourceError("{}: {}", source.name, error.what());
  }
}

}  // namespace framejet
