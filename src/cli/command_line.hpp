#pragma once

#include <string>
#include <vector>

#include "arguments.hpp"

namespace framejet::cli {

/// Parses the command line, and sets the log level. Throws ConfigError.
Arguments parse_arguments(std::vector<std::string> words);

}  // namespace framejet::cli
