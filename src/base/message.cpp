#include "framejet/message.hpp"

#include "base/log.hpp"

namespace framejet {

void log_message(LogLevel level, std::string_view text) { log::write(level, text); }

}  // namespace framejet
