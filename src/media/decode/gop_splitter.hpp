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

/// Splits a file's packets into chunks of whole GOPs that can be decoded in parallel. The file is
/// read once, in order, by whichever thread needs more packets. Thread-safe.
///
/// Each frame is output by exactly one chunk. Packets at the start of an open GOP go into both
/// chunks, and are flagged as discarded in one.
class GopSplitter {
 public:
  struct Assignment {
    enum class Kind { kChunk, kNotYet, kNoMore };

    Kind kind = Kind::kNoMore;
    std::int64_t chunk = 0;
    bool needs_reset = false;  ///< The chunk starts with an open GOP, so the decoder needs a flush.
  };

  explicit GopSplitter(Demuxer& demuxer);

  /// Hands out the next chunk. Without `wait`, returns kNotYet if the read-ahead limit is reached.
  Assignment assign(bool wait);
  /// Returns false at the chunk's end.
  bool next_packet(std::int64_t chunk, AVPacket& packet);
  bool is_past_end(std::int64_t chunk) const;
  /// Ends all chunks, and wakes waiting threads.
  void close();

  const AVCodecParameters& parameters() const { return *parameters_; }
  AVRational time_base() const { return time_base_; }
  AVRational pixel_aspect(AVFrame& frame) const;

 private:
  struct Chunk {
    std::deque<av::PacketPtr> packets;
    std::int64_t queued_bytes = 0;
    int length = 0;  ///< The number of packets added so far.
    bool is_open = false;

    void add(av::PacketPtr packet);
  };

  void read_packet();
  bool starts_chunk(const AVPacket& packet, RandomAccess entry) const;
  void share_with_former(AVPacket& packet);

  Demuxer& demuxer_;
  av::ParametersPtr parameters_;  ///< A copy, since demuxing may change the original.
  AVRational time_base_;
  RandomAccessFinder finder_;

  mutable std::mutex mutex_;
  std::condition_variable has_room_;
  std::map<std::int64_t, Chunk> chunks_{};
  std::int64_t newest_ = 0;
  std::int64_t next_unassigned_ = 0;
  /// The PTS of the newest chunk's open-GOP keyframe, while packets still go to both chunks.
  std::optional<std::int64_t> overlap_;
  bool has_ended_ = false;
};

}  // namespace framejet
