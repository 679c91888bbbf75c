#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/timing/date_time.hpp"

namespace framejet::store {

/// A stretch of time in which a source was watched. It tells a quiet hour from a missing one.
struct Coverage {
  std::string source;
  std::string rule;      ///< Empty for the source as a whole.
  bool is_dated = true;  ///< If not, the file's start is unknown, and times count from it.
  UtcTime since;
  UtcTime until;
  std::optional<std::string> origin;  ///< As in NewEvent.
  double time = 0;                    ///< The first frame's `time`.
};

/// The coverage that a run stored of a recording. Times are the recording's own, in seconds.
struct CoveredPart {
  std::string origin;
  std::string source;
  std::string rule;
  UtcTime stored;
  double from = 0;
  double to = 0;
};

}  // namespace framejet::store
