#pragma once

#include <string>
#include <vector>

#include "arguments.hpp"

namespace framejet::cli {

/// Also sets the log level. Throws ConfigError.
Arguments parse_arguments(std::vector<std::string> words);

}  // namespace framejet::cli
