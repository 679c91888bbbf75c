#include "media/decode/video_decoder.hpp"

#include <algorithm>
#include <sstream>

#include "base/log.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

const AVCodec* find_software_decoder(AVCodecID id) {
  if (id != AV_CODEC_ID_AV1) {
    return avcodec_find_decoder(id);
  }
  // FFmpeg's native "av1" decoder works only with hardware acceleration.
  const AVCodec* dav1d = avcodec_find_decoder_by_name("libdav1d");
  return dav1d != nullptr ? dav1d : avcodec_find_decoder_by_name("libaom-av1");
}

std::vector<const AVCodec*> find_named_decoders(const std::string& names) {
  std::vector<const AVCodec*> codecs;
  std::istringstream list(names);
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    const AVCodec* codec = avcodec_find_decoder_by_name(name.c_str());
    if (codec == nullptr || codec->type != AVMEDIA_TYPE_VIDEO) {
      throw ConfigError(
          "this FFmpeg has no video decoder named '{}'; `ffmpeg -decoders` lists those that it has",
          name);
    }
    codecs.push_back(codec);
  }
  return codecs;
}

}  // namespace

void check_named_decoders(const std::string& names) { find_named_decoders(names); }

VideoDecoder::VideoDecoder(PacketSource& packets, std::string name, const ReadOptions& options,
                           SurfacePool* surfaces, OnDamage on_damage)
    : packets_(packets),
      name_(std::move(name)),
      surfaces_(surfaces),
      needs_hardware_(options.decoder == DecodeMode::kHardware),
      software_threads_(std::clamp(options.software_threads, 1, 16)),
      on_damage_(std::move(on_damage)),
      sequences_(packets.parameters()),
      references_(packets.parameters()) {
  for (const AVCodec* codec : find_named_decoders(options.named_decoders)) {
    if (codec->id == packets.parameters().codec_id) {
      log::info("{}: decoding with {}", name_, codec->name);
      open_without_nvdec(*codec);
      return;
    }
  }
  if (surfaces == nullptr && needs_hardware_) {
    report_refusal("no GPU is in use");
  }
  if (surfaces != nullptr && options.decoder != DecodeMode::kSoftware) {
    Nvdec& nvdec = nvdec_.emplace(surfaces->stream());
    if (av::CodecPtr decoder = nvdec.make_decoder(packets.parameters().codec_id)) {
      open(std::move(decoder));
      return;
    }
    report_refusal(nvdec.refusal());
  }
  open_in_software();
}

void VideoDecoder::open(av::CodecPtr decoder) {
  const AVCodecParameters& stream = packets_.parameters();
  int status = avcodec_parameters_to_context(decoder.get(), &stream);
  decoder->pkt_timebase = packets_.time_base();
  av::enable_tags(*decoder);
  decoder->max_pixels = kMaxPicturePixels;
  // Otherwise FFmpeg rounds a left crop down for alignment.
  decoder->flags |= AV_CODEC_FLAG_UNALIGNED;
  if (status >= 0) {
    status = av::codec_call(avcodec_open2, decoder.get(), nullptr, nullptr);
  }
  decoder_ = std::move(decoder);
  // Some decoders call get_format while opening, so NVDEC may already have refused.
  if (is_refused()) {
    report_refusal(nvdec_->refusal());
    open_in_software();
  } else if (status < 0) {
    throw SourceError("its {} video cannot be decoded: {}", avcodec_get_name(stream.codec_id),
                      av::describe(status));
  }
}

void VideoDecoder::open_in_software() {
  decoder_.reset();
  nvdec_.reset();
  const AVCodecID id = packets_.parameters().codec_id;
  const AVCodec* codec = find_software_decoder(id);
  if (codec == nullptr) {
    throw SourceError("this FFmpeg has no software decoder for its video ({})",
                      id == AV_CODEC_ID_NONE ? "an unknown codec" : avcodec_get_name(id));
  }
  open_without_nvdec(*codec);
}

void VideoDecoder::open_without_nvdec(const AVCodec& codec) {
  av::CodecPtr decoder = av::make_codec(&codec);
  decoder->thread_count = software_threads_;
  if (surfaces_ != nullptr) {
    surfaces_->lend_to(*decoder);
  }
  open(std::move(decoder));
}

av::FramePtr VideoDecoder::next() {
  av::FramePtr frame = av::make_frame();
  while (true) {
    const int status = av::codec_call(avcodec_receive_frame, decoder_.get(), frame.get());
    if (status >= 0) {
      note_frame(*frame);
      return frame;
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) {
      inspect(status);
      continue;
    }
    switch (draining_) {
      case Draining::kNo:
        feed();
        continue;
      case Draining::kToEnd:
        report_skipped();
        return nullptr;
      case Draining::kToBreak:
        report_skipped();
        reset();
        continue;
      case Draining::kToNewSequence:
        // The flush makes FFmpeg's H.264 decoder reinitialise NVDEC.
        av::codec_call(avcodec_flush_buffers, decoder_.get());
        break;
      case Draining::kToSoftware:
        report_refusal(nvdec_->refusal());
        open_in_software();
        break;
    }
    draining_ = Draining::kNo;
    send_packet();
  }
}

void VideoDecoder::feed() {
  using Next = PacketSource::Next;
  if (const Next next = packets_.next(*packet_); next != Next::kPacket) {
    drain(next == Next::kEnd ? Draining::kToEnd : Draining::kToBreak);
    return;
  }
  check_references();
  if (sequences_.begins_anew(*packet_) || checked_.needs_flush) {
    drain(Draining::kToNewSequence);
  } else {
    send_packet();
  }
}

void VideoDecoder::check_references() {
  // Bounds `sent_` and `skipped_`, which grow only if a stream yields no frames.
  constexpr std::size_t kMaxListed = 4096;
  ++packet_number_;
  checked_ = references_.check(*packet_);
  if (checked_.ends_wait) {
    log::warning(
        "{}: no keyframe came for {} frames, so its picture is taken to have been refreshed "
        "gradually",
        name_, ReferenceCheck::kMaxDamagedRun);
  }
  const std::int64_t tag = packets_.tag();
  const bool is_wanted = (packet_->flags & AV_PKT_FLAG_DISCARD) == 0;
  if (!checked_.is_damaged) {
    sent_[packet_number_] = {tag, checked_.order};
    if (sent_.size() > kMaxListed) {
      sent_.erase(sent_.begin());
    }
    return;
  }
  // Decode the damaged frame without outputting it, because an intra refresh may build on it.
  packet_->flags |= AV_PKT_FLAG_DISCARD;
  last_damaged_ = packet_number_;
  if (is_wanted && checked_.is_frame) {
    if (checked_.follows_loss) {
      skipped_.emplace(checked_.order, Damage{Damage::Kind::kMissing, tag});
    }
    skipped_.emplace(checked_.order, Damage{Damage::Kind::kSkipped, tag});
    on_damage_({Damage::Kind::kWaiting, tag, "it has no keyframe"});
  }
  if (skipped_.size() > kMaxListed) {
    report_skipped();
  }
}

void VideoDecoder::note_frame(AVFrame& frame) {
  const auto sent = sent_.extract(av::tag_of(frame));
  frame_tag_ = sent ? sent.mapped().tag : 0;
  report_skipped(sent ? std::optional(sent.mapped().order) : std::nullopt);
  // Without PTS, as in AVI, a frame gets the DTS of the packet that releases it. That time is wrong
  // if damaged packets delayed the frame.
  if (frame.pts == AV_NOPTS_VALUE && sent && sent.key() < last_damaged_) {
    frame.best_effort_timestamp = AV_NOPTS_VALUE;
  }
  if (frame.decode_error_flags != 0) {
    on_damage_({Damage::Kind::kConcealed, frame_tag_});
  }
}

void VideoDecoder::report_skipped(std::optional<ReferenceCheck::Order> order) {
  while (!skipped_.empty() && (!order || skipped_.begin()->first < *order)) {
    on_damage_(skipped_.extract(skipped_.begin()).mapped());
  }
}

void VideoDecoder::send_packet() {
  // Skip damaged packets for wrappers such as libdav1d, which would discard the wrong frame.
  if (checked_.is_damaged && decoder_->codec->wrapper_name != nullptr) {
    return;
  }
  av::take_logged_error();
  av::tag_packet(*decoder_, *packet_, packet_number_);
  inspect(av::codec_call(avcodec_send_packet, decoder_.get(), packet_.get()));
  if (nvdec_) {
    nvdec_->hold_format(*decoder_);
  }
}

void VideoDecoder::drain(Draining why) {
  draining_ = why;
  // Starting to drain may return the previous packet's error.
  if (const int status = av::codec_call(avcodec_send_packet, decoder_.get(), nullptr);
      status < 0 && status != AVERROR_EOF) {
    inspect(status);
  }
}

void VideoDecoder::inspect(int status) {
  if (is_refused()) {
    if (draining_ == Draining::kNo) {
      drain(Draining::kToSoftware);
    }
  } else if (status < 0 && (packet_->flags & AV_PKT_FLAG_DISCARD) == 0 &&
             (last_damaged_ == 0 || packet_number_ >= last_damaged_ + error_lag())) {
    const std::string logged = av::take_logged_error();
    references_.note_failure(error_lag());
    on_damage_({checked_.is_frame ? Damage::Kind::kUndecodable : Damage::Kind::kConcealed,
                packets_.tag(), logged.empty() ? av::describe(status) : logged});
  }
}

void VideoDecoder::report_refusal(const std::string& refusal) const {
  if (needs_hardware_) {
    throw SourceError("hardware decoding was asked for, but {}", refusal);
  }
  log::info("{}: decoding in software, since {}", name_, refusal);
}

void VideoDecoder::reset() {
  if (is_refused()) {
    report_refusal(nvdec_->refusal());
    open_in_software();
  }
  av::codec_call(avcodec_flush_buffers, decoder_.get());
  draining_ = Draining::kNo;
  references_.reset();
  sent_.clear();
  skipped_.clear();
}

double VideoDecoder::period_seconds() const {
  const AVRational rate = decoder_->framerate;
  return rate.num > 0 && rate.den > 0 && av_q2d(rate) < 1000 ? av_q2d(av_inv_q(rate)) : 0;
}

}  // namespace framejet
