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
  struct Turn {
    Time time;
    Token opening;
  };

  static constexpr std::chrono::milliseconds kApart{250};

  /// One for the process, as the GPUs' contexts are.
  static DecoderOpenSchedule& of_process();

  Turn book(Time now);
  /// Whether a camera that began to play now would be stalled again and again.
  bool is_rush() const { return rushing_.use_count() > 1; }
  Token begin_playing() const { return playing_; }

 private:
  Token rushing_ = std::make_shared<char>();
  Token playing_ = std::make_shared<char>();
  std::mutex mutex_;
  Time next_turn_;
};

}  // namespace framejet
