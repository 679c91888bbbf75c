#pragma once

#include <atomic>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "media/encode/atomic_file.hpp"
#include "sinks/output_queue.hpp"

namespace framejet {

inline constexpr std::string_view kStandardOutput = "-";

struct LineFileOptions {
  enum class Format { kJson, kMot };

  std::string path;  ///< A path, or kStandardOutput.
  Format format = Format::kJson;
  /// With kKeep, the file is appended to, reopened after log rotation, and retried after a failure.
  /// With kReplace, the first failure ends it, so that it has no gap.
  IfExists if_exists = IfExists::kReplace;
  std::shared_ptr<OutputMonitor> monitor;
  std::stop_token stop;
  /// The file is reopened whenever this counter changes. May be null.
  std::shared_ptr<const std::atomic<int>> reopenings;
};

/// Starts a queue that writes whole lines to a file or a pipe. Its thread opens the file at once,
/// locks it against other runs, and leaves no partial line after a failed write.
std::unique_ptr<OutputQueue> open_line_file(LineFileOptions options);

}  // namespace framejet
