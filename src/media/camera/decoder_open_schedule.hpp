#pragma once

#include <algorithm>
#include <memory>
#include <mutex>

#include "base/timing/sleep.hpp"

namespace framejet {

/// Schedules the opening of cameras' GPU decoders, each of which stalls all others for about 0.1 s.
/// While any camera plays, openings are spaced out so that stalls do not add up. Otherwise they all
/// happen at once, and no camera starts playing until they are done. Thread-safe.
class DecoderOpenSchedule {
 public:
  /// A camera counts as opening or playing while it holds the matching token.
  using Token = std::shared_ptr<const void>;
  struct Slot {
    Instant time;
    Token opening;
  };

  static constexpr std::chrono::milliseconds kSpacing{250};

  /// One schedule serves the process, since all decoders on a GPU share a CUDA context.
  static DecoderOpenSchedule& of_process() {
    static DecoderOpenSchedule schedule;
    return schedule;
  }

  Slot reserve(Instant now) {
    if (playing_.use_count() == 1) {
      return {now, opening_};
    }
    const std::scoped_lock lock(mutex_);
    const Instant slot = std::max(now, next_slot_);
    next_slot_ = slot + kSpacing;
    return {slot};
  }

  /// True while decoders are opening all at once, which would repeatedly stall a playing camera.
  bool is_opening_burst() const { return opening_.use_count() > 1; }
  Token begin_playing() const { return playing_; }

 private:
  Token opening_ = std::make_shared<char>();
  Token playing_ = std::make_shared<char>();
  std::mutex mutex_;
  Instant next_slot_;
};

}  // namespace framejet
