#pragma once

#include <functional>
#include <optional>
#include <string>

#include "media/demuxer.hpp"
#include "media/ffmpeg.hpp"
#include "media/h264_sequences.hpp"
#include "media/nvdec.hpp"
#include "media/reader.hpp"

namespace framejet {

/// Turns a demuxer's packets into frames: with NVDEC until it refuses, and from then on in
/// software. Throws SourceErrors with the bare cause.
class VideoDecoder {
 public:
  /// Told of each damaged packet, and whether its frame is lost or was patched up.
  using OnDamage = std::function<void(bool lost)>;

  /// `name` is for the log. `stream` is null without a GPU.
  VideoDecoder(Demuxer& demuxer, std::string name, const ReadOptions& options, cuda::Stream* stream,
               OnDamage on_damage);

  /// The next frame in display order, or null at the end.
  av::FramePtr next();
  /// Forgets all frames, after a seek.
  void reset();

  /// By the codec's own headers, or 0.
  double period_seconds() const;
  /// FFmpeg's words for the first damage.
  const std::string& first_damage() const { return first_damage_; }

 private:
  /// What follows once the decoder has given up the frames that it holds.
  enum class Draining { kNo, kToEnd, kToNewSequence, kToSoftware };

  void open(av::CodecPtr decoder);
  void open_in_software();
  void feed();
  void send_packet();
  void drain(Draining why);
  void inspect(int status);
  bool is_refused() const { return nvdec_ && !nvdec_->refusal().empty(); }
  void report_refusal(const std::string& refusal) const;

  Demuxer& demuxer_;
  std::string name_;
  bool needs_hardware_;
  int software_threads_;
  OnDamage on_damage_;

  std::optional<Nvdec> nvdec_;
  av::CodecPtr decoder_;
  H264Sequences sequences_;
  av::PacketPtr packet_ = av::make_packet();
  Draining draining_ = Draining::kNo;
  std::string first_damage_;
};

}  // namespace framejet
