#pragma once

#include <string>

#include "framejet/measure.hpp"
#include "framejet/results.hpp"
#include "framejet/summary.hpp"

namespace framejet {

// These always give valid JSON: bytes that are not UTF-8 become U+FFFD, and numbers that are not
// finite become null. The text has no trailing newline.

/// One line of the JSON Lines output.
std::string to_json(const FrameResult& result);
std::string to_json(const Event& event);
std::string to_json(const Summary& summary);
std::string to_json(const Benchmark& benchmark);

}  // namespace framejet
