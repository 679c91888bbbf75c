#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <new>

#include "command_line.hpp"
#include "commands.hpp"
#include "framejet/error.hpp"
#include "framejet/message.hpp"
#include "secret_arguments.hpp"

namespace {

using namespace framejet;

/// If the parent closed a standard stream, the next file opened would take its descriptor, and get
/// the results or the log. A read-only /dev/null holds the place, and makes those writes fail.
void hold_standard_descriptors() {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) {
      open("/dev/null", O_RDONLY);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const cli::SecretArguments given({argv + 1, argv + argc});
  const auto report_failure = [&](const char* message, int status) {
    log_message(LogLevel::kError, given.redact(message));
    return status;
  };
  hold_standard_descriptors();
  // With these ignored, a closed pipe or a file size limit makes write() fail, which is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return std::visit([](const auto& arguments) { return cli::execute(arguments); },
                      cli::parse_arguments(given.words()));
  } catch (const ConfigError& error) {
    return report_failure(error.what(), cli::kExitUsage);
  } catch (const std::bad_alloc&) {
    return report_failure("out of memory", cli::kExitFailed);
  } catch (const std::exception& error) {
    return report_failure(error.what(), cli::kExitFailed);
  }
}
