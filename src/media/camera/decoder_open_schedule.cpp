#include "media/camera/decoder_open_schedule.hpp"

#include <algorithm>

namespace framejet {

DecoderOpenSchedule& DecoderOpenSchedule::of_process() {
  static DecoderOpenSchedule schedule;
  return schedule;
}

DecoderOpenSchedule::Slot DecoderOpenSchedule::reserve(Instant now) {
  if (playing_.use_count() == 1) {
    return {now, opening_};
  }
  const std::scoped_lock lock(mutex_);
  const Instant slot = std::max(now, next_slot_);
  next_slot_ = slot + kSpacing;
  return {slot};
}

}  // namespace framejet
