#include "media/camera/decoder_open_schedule.hpp"

#include <algorithm>

namespace framejet {

DecoderOpenSchedule& DecoderOpenSchedule::of_process() {
  static DecoderOpenSchedule openings;
  return openings;
}

DecoderOpenSchedule::Turn DecoderOpenSchedule::book(Time now) {
  if (playing_.use_count() == 1) {
    return {now, rushing_};
  }
  const std::scoped_lock lock(mutex_);
  const Time turn = std::max(now, next_turn_);
  next_turn_ = turn + kApart;
  return {turn};
}

}  // namespace framejet
