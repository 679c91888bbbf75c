#pragma once

#include <chrono>
#include <memory>
#include <mutex>

namespace framejet {

/// Opening a decoder on a GPU stalls all others for about 0.1 s. While cameras play, theirs open
/// with a rest between, so that the stalls never add up. While none does, they open all at once,
/// and none begins to play until that is over. Any thread may call it.
class DecoderOpenSchedule {
 public:
  using Time = std::chrono::steady_clock::time_point;
  /// It counts for as long as it lives.
  using Token = std::shared_ptr<const void>;
  struct Slot {
    Time time;
    Token opening;
  };

  static constexpr std::chrono::milliseconds kSpacing{250};

  /// One for the process, as the GPUs' contexts are.
  static DecoderOpenSchedule& of_process();

  Slot reserve(Time now);
  /// Whether a camera that began to play now would be stalled again and again.
  bool is_opening_burst() const { return opening_.use_count() > 1; }
  Token begin_playing() const { return playing_; }

 private:
  Token opening_ = std::make_shared<char>();
  Token playing_ = std::make_shared<char>();
  std::mutex mutex_;
  Time next_slot_;
};

}  // namespace framejet
