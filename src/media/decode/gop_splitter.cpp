#include "media/decode/gop_splitter.hpp"

namespace framejet {
namespace {

constexpr int kMinChunk = 16;
/// An open H.264 GOP needs a flush, which restarts NVDEC: as slow as decoding 60 frames.
constexpr int kMinOpenH264Chunk = 200;
/// The most packets that two chunks share: a keyframe and 16 reordered frames, two fields each.
constexpr int kMaxOverlap = 34;
/// Limits how much of a chunk is buffered while reading ahead to find the next one.
constexpr std::int64_t kMaxBytesAhead = 128 << 20;

}  // namespace

void GopSplitter::Chunk::add(av::PacketPtr packet) {
  queued_bytes += packet->size;
  ++length;
  packets.push_back(std::move(packet));
}

GopSplitter::GopSplitter(Demuxer& demuxer)
    : demuxer_(demuxer),
      parameters_(av::copy_parameters(demuxer.parameters())),
      time_base_(demuxer.time_base()),
      finder_(*parameters_) {}

bool GopSplitter::starts_chunk(const AVPacket& packet, RandomAccess entry) const {
  const int length = chunks_.at(newest_).length;
  if (entry == RandomAccess::kNone || overlap_ || length < kMinChunk) {
    return false;
  }
  // Do not split where a container omits the PTS: frame times then depend on later packets.
  const bool has_times = packet.pts != AV_NOPTS_VALUE;
  if (entry == RandomAccess::kClosed) {
    return has_times || !demuxer_.has_timestamps();
  }
  return has_times && packet.dts != AV_NOPTS_VALUE && demuxer_.has_timestamps() &&
         (parameters_->codec_id != AV_CODEC_ID_H264 || length >= kMinOpenH264Chunk);
}

/// An open GOP's leading pictures refer to both its keyframe and the previous GOP, so the previous
/// chunk also gets copies of this GOP's first packets.
void GopSplitter::share_with_former(AVPacket& packet) {
  const auto is_shortly_before = [&](std::int64_t stamp) {
    const double lead = (static_cast<double>(*overlap_) - stamp) * av_q2d(time_base_);
    return stamp != AV_NOPTS_VALUE && lead > 0 && lead < kMaxOverlap * demuxer_.period_seconds();
  };
  // PTS is never below DTS, so leading pictures end once the DTS reaches the keyframe's PTS.
  const bool is_entry_point = chunks_[newest_].length == 0;
  const bool may_lead = packet.dts == AV_NOPTS_VALUE || is_shortly_before(packet.dts);
  if (!is_entry_point && (!may_lead || chunks_[newest_].length == kMaxOverlap)) {
    overlap_.reset();
    return;
  }
  av::PacketPtr copy(av::allocated(av_packet_clone(&packet)));
  (is_shortly_before(packet.pts) ? packet : *copy).flags |= AV_PKT_FLAG_DISCARD;
  chunks_[newest_ - 1].add(std::move(copy));
}

void GopSplitter::read_packet() {
  av::PacketPtr packet = av::make_packet();
  if (demuxer_.next(*packet) == PacketSource::Next::kEnd) {
    has_ended_ = true;
    has_room_.notify_all();
    return;
  }
  chunks_[newest_];
  if (const RandomAccess entry = finder_.classify(*packet); starts_chunk(*packet, entry)) {
    chunks_[++newest_].is_open = entry == RandomAccess::kOpen;
    overlap_ = entry == RandomAccess::kOpen ? std::optional(packet->pts) : std::nullopt;
    has_room_.notify_all();
  }
  if (overlap_) {
    share_with_former(*packet);
  }
  chunks_[newest_].add(std::move(packet));
}

GopSplitter::Assignment GopSplitter::assign(bool wait) {
  std::unique_lock lock(mutex_);
  while (next_unassigned_ > newest_ && !has_ended_) {
    if (chunks_[newest_].queued_bytes < kMaxBytesAhead) {
      read_packet();
    } else if (wait) {
      has_room_.wait(lock);
    } else {
      return {Assignment::Kind::kNotYet};
    }
  }
  if (next_unassigned_ > newest_) {
    return {Assignment::Kind::kNoMore};
  }
  const std::int64_t chunk = next_unassigned_++;
  return {Assignment::Kind::kChunk, chunk, chunks_[chunk].is_open};
}

bool GopSplitter::next_packet(std::int64_t chunk, AVPacket& packet) {
  const std::scoped_lock lock(mutex_);
  Chunk& own = chunks_[chunk];
  while (own.packets.empty() && !has_ended_ && chunk >= newest_ - (overlap_ ? 1 : 0)) {
    read_packet();
  }
  if (own.packets.empty()) {
    chunks_.erase(chunk);
    return false;
  }
  av::move_packet(*own.packets.front(), packet);
  own.packets.pop_front();
  if (std::exchange(own.queued_bytes, own.queued_bytes - packet.size) >= kMaxBytesAhead) {
    has_room_.notify_all();
  }
  return true;
}

bool GopSplitter::is_past_end(std::int64_t chunk) const {
  const std::scoped_lock lock(mutex_);
  return has_ended_ && chunk > newest_;
}

void GopSplitter::close() {
  const std::scoped_lock lock(mutex_);
  has_ended_ = true;
  next_unassigned_ = newest_ + 1;
  chunks_.clear();
  has_room_.notify_all();
}

AVRational GopSplitter::pixel_aspect(AVFrame& frame) const {
  const std::scoped_lock lock(mutex_);
  return demuxer_.pixel_aspect(frame);
}

}  // namespace framejet
