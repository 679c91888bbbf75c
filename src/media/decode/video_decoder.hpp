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

/// What became of a frame that did not decode cleanly.
struct Damage {
  enum class Kind {
    kConcealed,    ///< The decoder concealed the damage in it.
    kUndecodable,  ///< The decoder refused it.
    kWaiting,      ///< It lacks its references. Told at once, and later again as kLeftOut.
    kSkipped,      ///< Told in display order, right before the next good frame.
    kMissing,      ///< Likewise, for a reference frame that never came.
  };

  Kind kind;
  std::int64_t tag = 0;  ///< Its packet's.
  std::string cause;     ///< It may be empty.

  /// Whether later frames' numbers must leave room for it.
  bool leaves_gap() const { return kind != Kind::kConcealed && kind != Kind::kWaiting; }
  /// Whether it is one of a source's `damaged_frames`.
  bool is_counted() const { return kind == Kind::kUndecodable || kind == Kind::kSkipped; }
};

/// Turns packets into frames: with NVDEC until it refuses, and from then on in
/// software. Frames that lack their references are left out. Throws SourceErrors with the bare
/// cause.
class VideoDecoder {
 public:
  using OnDamage = std::function<void(const Damage&)>;

  /// `name` is for the log. `surfaces` is null without a GPU.
  VideoDecoder(PacketSource& packets, std::string name, const ReadOptions& options,
               SurfacePool* surfaces, OnDamage on_damage);

  /// The next frame in display order, or null at the end.
  av::FramePtr next();
  /// That of the last frame's packet, or 0 if the decoder carries no tags.
  std::int64_t tag() const { return frame_tag_; }
  /// Forgets all frames, after a seek.
  void reset();

  /// By the codec's own headers, or 0.
  double period_seconds() const;

 private:
  /// What follows once the decoder has given up the frames that it holds.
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
  /// Those that are shown before `order`, or else all.
  void report_skipped(std::optional<ReferenceCheck::Order> order = std::nullopt);
  /// An error is that of one of so many of the last packets, since each thread holds one.
  int error_lag() const;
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
  ReferenceCheck::Result checked_;  ///< Of that packet.
  std::int64_t packet_number_ = 0;  ///< It counts from 1, and comes back with the packet's frame.
  std::int64_t last_damaged_ = 0;   ///< A packet's number.
  std::map<std::int64_t, SentPacket> sent_;  ///< By number, until their frames come out.
  std::multimap<ReferenceCheck::Order, Damage> skipped_;  ///< Until their turn.
  std::int64_t frame_tag_ = 0;
  Draining draining_ = Draining::kNo;
};

}  // namespace framejet
