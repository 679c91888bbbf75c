#include "media/camera/decoder_openings.hpp"

#include <algorithm>

namespace framejet {

DecoderOpenings& DecoderOpenings::of_process() {
  static DecoderOpenings openings;
  return openings;
}

DecoderOpenings::Turn DecoderOpenings::book(Time now) {
  if (playing_.use_count() == 1) {
    return {now, rushing_};
  }
  const std::scoped_lock lock(mutex_);
  const Time turn = std::max(now, next_turn_);
  next_turn_ = turn + kApart;
  return {turn};
}

}  // namespace framejet
