#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "media/bitstream/random_access.hpp"
#include "media/demux/demuxer.hpp"

namespace framejet {

/// Cuts one file's packets into spans that decode on their own, for several threads. The file is
/// read once, from front to back, by whichever thread needs more of it.
///
/// Each packet gives its frame in exactly one span. Those around an open entry are in both spans,
/// and marked to be discarded in one.
class GopSplitter {
 public:
  struct Assignment {
    enum class Kind { kChunk, kNotYet, kNoMore };

    Kind kind = Kind::kNoMore;
    std::int64_t chunk = 0;    ///< They count from 0.
    bool needs_reset = false;  ///< Its decoder must first forget all other spans.
  };

  explicit GopSplitter(Demuxer& demuxer);

  /// The first span that nobody has. It may lie too far ahead to be read yet.
  Assignment assign(bool wait);
  /// False at the span's end.
  bool next_packet(std::int64_t chunk, AVPacket& packet);
  /// Whether the file has ended before this span.
  bool is_past_end(std::int64_t chunk) const;
  /// From now on there is nothing more.
  void close();

  const AVCodecParameters& parameters() const { return *parameters_; }
  AVRational time_base() const { return time_base_; }
  AVRational pixel_aspect(AVFrame& frame) const;

 private:
  struct Chunk {
    std::deque<av::PacketPtr> packets;
    std::int64_t queued_bytes = 0;
    int length = 0;  ///< In packets.
    bool is_open = false;

    void add(av::PacketPtr packet);
  };

  void read_packet();
  bool starts_chunk(const AVPacket& packet, RandomAccess entry) const;
  void share_with_former(AVPacket& packet);

  Demuxer& demuxer_;
  av::ParametersPtr parameters_;  ///< A copy, which reading cannot change.
  AVRational time_base_;
  RandomAccessFinder finder_;

  mutable std::mutex mutex_;
  std::condition_variable has_room_;
  std::map<std::int64_t, Chunk> chunks_{};
  std::int64_t newest_ = 0;
  std::int64_t next_unassigned_ = 0;
  /// The timestamp of the newest span's open entry, while the span before it still takes packets.
  std::optional<std::int64_t> overlap_;
  bool has_ended_ = false;
};

}  // namespace framejet
