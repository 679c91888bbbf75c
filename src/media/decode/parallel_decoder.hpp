#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <variant>
#include <vector>

#include "media/decode/decode_session.hpp"
#include "media/decode/gop_splitter.hpp"

namespace framejet {

/// Decodes one file on several decoders, a span each at a time, and gives the frames and the damage
/// in the order that one decoder would. Frames wait for their turn where they were delivered, so
/// that all stages and outputs can use them as those of any other source.
class ParallelDecoder {
 public:
  /// `on_damage` is called from `next`.
  ParallelDecoder(Demuxer& demuxer, std::string name, ReadOptions options, Orientation orientation,
                  VideoDecoder::OnDamage on_damage);
  ParallelDecoder(const ParallelDecoder&) = delete;
  ParallelDecoder& operator=(const ParallelDecoder&) = delete;
  ~ParallelDecoder();

  /// As DecodeSession::next. After the end, nothing uses the demuxer.
  std::optional<DecodedFrame> next();

 private:
  class Worker;
  struct ChunkEnd {};
  using Item = std::variant<DecodedFrame, Damage, std::exception_ptr, ChunkEnd>;

  void add_workers(int count);
  /// False once nobody reads any more.
  bool put(std::int64_t chunk, Item item);
  Item take();

  std::string name_;
  ReadOptions options_;
  Orientation orientation_;
  VideoDecoder::OnDamage on_damage_;
  GopSplitter splitter_;

  std::mutex mutex_;
  std::condition_variable has_item_;
  std::condition_variable has_room_;
  std::map<std::int64_t, std::deque<Item>> items_;  ///< By span.
  std::int64_t current_ = 0;                        ///< The span that is being read.
  std::int64_t waiting_bytes_ = 0;
  bool is_closed_ = false;

  bool has_first_frame_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace framejet
