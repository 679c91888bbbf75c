#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "base/log.hpp"
#include "framejet/error.hpp"
#include "media/decode/parallel_decoder.hpp"
#include "media/demux/pacer.hpp"
#include "media/demux/timeline.hpp"
#include "media/pixels/aspect.hpp"
#include "media/reader_factories.hpp"

namespace framejet {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

class VideoReader final : public Reader {
 public:
  VideoReader(const MediaSource& source, const ReadOptions& options,
              std::unique_ptr<Demuxer> demuxer)
      : name_(source.name),
        options_(options),
        demuxer_(std::move(demuxer)),
        // Ten seconds is the ffmpeg command's threshold for a discontinuity.
        timeline_(demuxer_->period_seconds(), demuxer_->clock_may_jump() ? 10 : kEndless),
        tick_seconds_(av_q2d(demuxer_->time_base())),
        has_timestamps_(demuxer_->has_timestamps()),
        expected_frames_(estimate_frames()) {
    const Orientation orientation = orientation_of(av::display_matrix(demuxer_->stream()));
    const auto on_damage = std::bind_front(&VideoReader::note_damage, this);
    demuxer_->log_stream_choice(name_);
    if (options.loop) {
      demuxer_->repeat();
    }
    options_.decoders = decoders_worth_opening();
    if (options_.decoders > 1) {
      parallel_.emplace(*demuxer_, name_, options_, orientation, on_damage);
    } else if (options.realtime) {
      session_.emplace(pacer_.emplace(*demuxer_, options.stop, options.frame_rate), name_, options_,
                       orientation, on_damage);
    } else {
      session_.emplace(*demuxer_, name_, options_, orientation, on_damage);
    }
  }

  std::optional<Frame> read() override {
    if (pacer_ && last_) {
      pacer_->start();
    }
    try {
      return ended_ ? std::nullopt : next_in_range();
    } catch (const SourceError& error) {
      ended_ = true;
      throw SourceError("{}: {}", name_, error.what());
    }
  }

  std::optional<std::int64_t> expected_frames() const override { return expected_frames_; }
  bool uses_hardware() const override { return uses_hardware_; }
  std::int64_t take_damaged_frames() override { return std::exchange(untaken_damaged_, 0); }

 private:
  /// A seek whose first frame has not been decoded yet.
  struct Seek {
    double lead_seconds = 0;  ///< How far before `from_seconds` the seek went.
    bool lacks_references = false;
  };

  int decoders_worth_opening() const {
    const bool is_sought = options_.from_seconds > 0;  // GopSplitter cannot seek.
    if (!RandomAccessFinder::knows(demuxer_->parameters().codec_id) || is_sought ||
        options_.realtime || options_.loop || !options_.named_decoders.empty()) {
      return 1;
    }
    // A raw elementary stream has no known length, and is assumed to be long.
    const std::int64_t frames = expected_frames_.value_or(INT32_MAX);
    const std::int64_t worthwhile = frames / std::max(options_.min_frames_per_decoder, 1);
    return static_cast<int>(std::clamp<std::int64_t>(worthwhile, 1, options_.decoders));
  }

  std::optional<DecodedFrame> decode() {
    std::optional<DecodedFrame> decoded = parallel_ ? parallel_->next() : session_->next();
    // With intra refresh or a lost keyframe, the first good frame may lie past the target. Then
    // seek further back.
    while (seek_ && seek_->lacks_references && seek_->lead_seconds < options_.from_seconds &&
           !(decoded && is_before_from(*decoded)) && seek(4 * seek_->lead_seconds)) {
      decoded = session_->next();
    }
    seek_.reset();
    return decoded;
  }

  std::optional<Frame> next_in_range() {
    while (std::optional<DecodedFrame> decoded = decode()) {
      const bool is_first = !last_;
      log_assumptions(*decoded);
      const Timeline::FrameTime position = at_given_rate(place(*decoded));
      last_ = position;
      count_damaged(position.time, -position.duration);
      if (is_first && untaken_damaged_ > 0) {
        log::warning(
            "{}: it starts between keyframes or with damaged data, so frame {} is its first", name_,
            position.index);
      }
      if (is_after_range(position.time, options_)) {
        end();
        return std::nullopt;
      }
      if (!is_before_range(position.time, options_)) {
        uses_hardware_ = decoded->is_from_hardware;
        decoded->frame.index = position.index;
        decoded->frame.time = position.time;
        decoded->frame.duration = position.duration;
        decoded->frame.arrival = pacer_ ? pacer_->due() : std::nullopt;
        return std::move(decoded->frame);
      }
      // Leading frames of an open GOP need the previous keyframe, so seek a little early.
      constexpr double kLeadSeconds = 1;
      // Times count from the first frame, so seeking waits until that is decoded.
      if (is_first && !options_.loop && !options_.frame_rate &&
          options_.from_seconds - kLeadSeconds > position.time) {
        seek(kLeadSeconds);
      }
    }
    count_damaged(last_ ? last_->time : 0, last_ ? last_->duration : 0);
    check_end();
    end();
    return std::nullopt;
  }

  Timeline::FrameTime place(const DecodedFrame& decoded) {
    if (!has_timestamps_) {
      return timeline_.advance(std::nullopt, decoded.period_seconds);
    }
    std::optional<double> stamp;
    if (decoded.stamp) {
      // Subtracting in ticks avoids rounding errors when timestamps are large.
      first_tick_ = first_tick_.value_or(*decoded.stamp);
      stamp = (static_cast<double>(*decoded.stamp) - *first_tick_) * tick_seconds_;
    }
    return timeline_.advance(stamp, decoded.duration_ticks * tick_seconds_);
  }

  Timeline::FrameTime at_given_rate(Timeline::FrameTime position) const {
    if (options_.frame_rate) {
      position.time = static_cast<double>(position.index) / *options_.frame_rate;
      position.duration = 1 / *options_.frame_rate;
    }
    return position;
  }

  void log_assumptions(const DecodedFrame& decoded) {
    if (!last_ && !options_.aspect) {
      warn_if_squeezed(name_, decoded.frame.picture, decoded.has_aspect_tag);
    }
    // Warn only at the second frame, since a single picture needs no rate.
    if (last_ && !std::exchange(has_checked_rate_, true) && !options_.frame_rate &&
        !demuxer_->states_times() && decoded.period_seconds == 0) {
      log::warning(
          "{}: it states no frame rate, so {:g} frames a second are assumed; the source's "
          "`frame_rate` corrects that",
          name_, 1 / demuxer_->period_seconds());
    }
  }

  /// Converts a frame time to the stream's own timestamp, in seconds.
  std::optional<double> stamp_at(double time) const {
    const std::optional<double> stamp = timeline_.stamp_at(time);
    return stamp && first_tick_ ? std::optional(*stamp + *first_tick_ * tick_seconds_)
                                : std::nullopt;
  }

  bool is_before_from(const DecodedFrame& decoded) const {
    return !decoded.stamp || *decoded.stamp * tick_seconds_ <= stamp_at(options_.from_seconds);
  }

  bool seek(double lead_seconds) {
    const std::optional<double> stamp =
        stamp_at(std::max(options_.from_seconds - lead_seconds, last_ ? last_->time : 0));
    if (!stamp || !demuxer_->seek(*stamp)) {
      return false;
    }
    session_->decoder().reset();
    timeline_.note_seek();
    seek_ = Seek{lead_seconds};
    return true;
  }

  void note_damage(const Damage& damage) {
    if (seek_) {
      seek_->lacks_references = seek_->lacks_references || damage.kind != Damage::Kind::kConcealed;
      return;
    }
    first_damage_ = first_damage_.empty() ? damage.cause : first_damage_;
    if (damage.leaves_gap()) {
      timeline_.note_loss();
    }
    unplaced_damaged_ += damage.is_counted() ? 1 : 0;
    concealed_frames_ += damage.kind == Damage::Kind::kConcealed ? 1 : 0;
    if (!last_ && demuxer_->has_repeated()) {
      check_end();  // A looping file without decodable frames would otherwise never end.
    }
    // No warning before the first frame or in a truncated file, where an error may follow instead.
    if (last_ && !demuxer_->is_truncated() && damage.kind != Damage::Kind::kWaiting &&
        !std::exchange(has_warned_, true)) {
      log::warning("{}: damaged data near {:.2f} s", name_, last_->time);
    }
  }

  /// Counts the frames just skipped for damage, if within the requested time range. Their times are
  /// estimated as `time` plus multiples of `delta`.
  void count_damaged(double time, double delta) {
    for (; unplaced_damaged_ > 0; --unplaced_damaged_) {
      const double own_time = std::max(time + unplaced_damaged_ * delta, 0.0);
      if (!is_before_range(own_time, options_) && !is_after_range(own_time, options_)) {
        ++untaken_damaged_;
      }
    }
  }

  void check_end() const {
    const std::string& failure = demuxer_->failure();
    if (!failure.empty()) {
      throw last_
          ? SourceError("{}, after frame {} at {:.2f} s", failure, last_->index, last_->time)
          : SourceError("{}, before its first frame", failure);
    }
    if (!last_ && !options_.stop.stop_requested()) {
      check_logged_size(first_damage_);
      throw first_damage_.empty()
          ? SourceError("its video has no frames that can be decoded")
          : SourceError("none of its frames can be decoded: {}", first_damage_);
    }
  }

  void end() {
    ended_ = true;
    if (concealed_frames_ > 0 && !options_.stop.stop_requested()) {
      log::warning("{}: the decoder concealed damage in {} frame(s)", name_, concealed_frames_);
    }
  }

  std::optional<std::int64_t> estimate_frames() const {
    if (options_.loop) {
      return std::nullopt;
    }
    const std::int64_t listed = demuxer_->stream().nb_frames;
    const std::optional<double> length = demuxer_->length_seconds();
    if (listed > 0 && options_.from_seconds <= 0 && !options_.to_seconds) {
      return listed;
    }
    if (!length) {
      return std::nullopt;
    }
    const double own_period = demuxer_->period_seconds();
    const double period = options_.frame_rate ? 1 / *options_.frame_rate : own_period;
    const double end =
        std::min(*length * (period / own_period), options_.to_seconds.value_or(kEndless));
    return std::llround(std::max(end - options_.from_seconds, 0.0) / period);
  }

  std::string name_;
  ReadOptions options_;
  std::unique_ptr<Demuxer> demuxer_;
  Timeline timeline_;
  double tick_seconds_;
  bool has_timestamps_;
  std::optional<std::int64_t> expected_frames_;

  std::optional<std::int64_t> first_tick_;
  std::optional<Timeline::FrameTime> last_;
  std::optional<Seek> seek_;
  std::int64_t unplaced_damaged_ = 0;  ///< Damaged frames since the last good one.
  std::int64_t untaken_damaged_ = 0;
  std::int64_t concealed_frames_ = 0;
  bool has_warned_ = false;
  bool has_checked_rate_ = false;
  bool uses_hardware_ = false;
  bool ended_ = false;
  std::string first_damage_;

  std::optional<Pacer> pacer_;
  // Exactly one of these two is set.
  std::optional<DecodeSession> session_;
  std::optional<ParallelDecoder> parallel_;
};

}  // namespace

std::unique_ptr<Reader> open_video_reader(const MediaSource& source, const ReadOptions& options,
                                          std::unique_ptr<Demuxer> demuxer) {
  return std::make_unique<VideoReader>(source, options, std::move(demuxer));
}

}  // namespace framejet
