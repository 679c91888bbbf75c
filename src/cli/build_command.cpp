#include <chrono>

#include "commands.hpp"
#include "framejet/build.hpp"
#include "framejet/error.hpp"
#include "framejet/message.hpp"

namespace framejet::cli {

int execute(const BuildArguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const BuildSummary built =
      build_engine_file(arguments.model, arguments.path, make_stage(arguments.options).engine);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (built.gpu.empty()) {
    log_message(LogLevel::kWarning,
                fmt::format("{} was built without a GPU, so it holds the model and its options but "
                            "no kernels: a GPU will need NVRTC to start it",
                            arguments.path));
  } else {
    log_message(
        LogLevel::kInfo,
        fmt::format("{}: {:.1f} MiB, for the {} and batches of up to {}, in {:.1f} s",
                    arguments.path, built.bytes / 0x1p20, built.gpu, built.batch, taken.count()));
  }
  return kExitDone;
}

}  // namespace framejet::cli
