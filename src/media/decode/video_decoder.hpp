#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "media/bitstream/h264_sequences.hpp"
#include "media/bitstream/reference_check.hpp"
#include "media/decode/nvdec.hpp"
#include "media/decode/surface_pool.hpp"
#include "media/demux/packet_source.hpp"
#include "media/ffmpeg.hpp"
#include "media/reader.hpp"

namespace framejet {

struct Damage {
  enum class Kind {
    kConcealed,    ///< The frame is output, with the errors concealed.
    kUndecodable,  ///< The decoder rejected the packet.
    kWaiting,      ///< Lacks references. An early notice; kSkipped follows for the same frame.
    kSkipped,      ///< Not output. Reported in display order, just before the next good frame.
    kMissing,      ///< A reference frame never arrived. Reported like kSkipped.
  };

  Kind kind;
  std::int64_t tag = 0;  ///< The packet's PacketSource::tag.
  std::string cause;

  /// True if the frame is not output but still uses up a frame index.
  bool leaves_gap() const { return kind != Kind::kConcealed && kind != Kind::kWaiting; }
  /// True if the frame counts towards the source's `damaged_frames`.
  bool is_counted() const { return kind == Kind::kUndecodable || kind == Kind::kSkipped; }
};

/// Decodes packets with NVDEC, and switches to software for good if NVDEC refuses the stream.
/// Frames whose reference frames are missing are skipped.
class VideoDecoder {
 public:
  using OnDamage = std::function<void(const Damage&)>;

  /// `name` is for the log. `surfaces` is null without a GPU.
  VideoDecoder(PacketSource& packets, std::string name, const ReadOptions& options,
               SurfacePool* surfaces, OnDamage on_damage);

  av::FramePtr next();
  /// The tag of the last frame's packet, or 0 if the codec does not pass tags on.
  std::int64_t tag() const { return frame_tag_; }
  /// Flushes the decoder after a seek.
  void reset();

  /// The frame period from the codec's headers, or 0.
  double period_seconds() const;

 private:
  /// Why the decoder is being drained, which decides what happens afterwards.
  enum class Draining { kNo, kToEnd, kToBreak, kToNewSequence, kToSoftware };

  struct SentPacket {
    std::int64_t tag = 0;
    ReferenceCheck::Order order;
  };

  void open(av::CodecPtr decoder);
  void open_in_software();
  void open_without_nvdec(const AVCodec& codec);
  void feed();
  void check_references();
  void note_frame(AVFrame& frame);
  /// Reports the skipped frames that precede `order` in display order, or all of them.
  void report_skipped(std::optional<ReferenceCheck::Order> order = std::nullopt);

  /// How many packets late an error may surface: with frame threading, one for each thread.
  int error_lag() const {
    return (decoder_->active_thread_type & FF_THREAD_FRAME) != 0 ? decoder_->thread_count : 1;
  }

  void send_packet();
  void drain(Draining why);
  void inspect(int status);
  bool is_refused() const { return nvdec_ && !nvdec_->refusal().empty(); }
  void report_refusal(const std::string& refusal) const;

  PacketSource& packets_;
  std::string name_;
  SurfacePool* surfaces_;
  bool needs_hardware_;
  int software_threads_;
  OnDamage on_damage_;

  std::optional<Nvdec> nvdec_;
  av::CodecPtr decoder_;
  H264Sequences sequences_;
  ReferenceCheck references_;
  av::PacketPtr packet_ = av::make_packet();
  ReferenceCheck::Result checked_;  ///< The result for `packet_`.
  std::int64_t packet_number_ = 0;  ///< Counts packets from 1. FFmpeg copies it to the frame.
  std::int64_t last_damaged_ = 0;   ///< The number of the last damaged packet.
  /// Packets whose frames are still in the decoder, by number.
  std::map<std::int64_t, SentPacket> sent_;
  std::multimap<ReferenceCheck::Order, Damage> skipped_;  ///< Not yet reported.
  std::int64_t frame_tag_ = 0;
  Draining draining_ = Draining::kNo;
};

}  // namespace framejet
