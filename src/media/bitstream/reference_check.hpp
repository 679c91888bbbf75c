#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "media/ffmpeg.hpp"

namespace framejet {

/// Tells from packets alone which frames lack their reference frames. Decoders paint such frames
/// grey or smear them, each in its own way and mostly without an error.
class ReferenceCheck {
 public:
  /// A stream may refresh its picture gradually without marking it, and then never has another
  /// keyframe. After so many damaged frames in a row, that is taken to have happened.
  static constexpr int kMaxDamagedRun = 900;

  /// Sorts in display order: the number of a sequence, and a place in it.
  using Order = std::pair<std::int64_t, std::int64_t>;

  struct Result {
    Order order;
    bool is_damaged = false;
    bool is_frame = true;  ///< False for a second field, and for headers before the first picture.
    bool follows_loss = false;  ///< It is the first to need a frame that never came.
    /// The decoder must first give up its frames, or it would sort them among the new ones.
    bool needs_flush = false;
    bool ends_wait = false;  ///< By kMaxDamagedRun.
  };

  /// `stream` must outlive it.
  explicit ReferenceCheck(const AVCodecParameters& stream);
  ReferenceCheck(const ReferenceCheck&) = delete;
  ReferenceCheck& operator=(const ReferenceCheck&) = delete;
  ~ReferenceCheck();

  /// Takes every packet in order. One whose headers cannot be read is left to the decoder.
  Result check(const AVPacket& packet);
  /// The decoder has failed on one of the last `lag` packets.
  void note_failure(int lag);
  /// The next packet begins a stream, as after a seek. Parameter sets are kept.
  void reset();

 private:
  struct Headers;
  struct State;

  void add_extradata(std::string_view extradata);

  const AVCodecParameters& stream_;
  std::unique_ptr<Headers> headers_;
  std::unique_ptr<State> state_;
  std::int64_t sequence_ = 0;
};

}  // namespace framejet
