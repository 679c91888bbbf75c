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

  std::string path;  ///< It may be kStandardOutput.
  Format format = Format::kJson;
  /// A file that is kept is appended to, is followed when it is rotated, and is tried again after a
  /// failure. One that is replaced ends at its first failure, so that it has no gap.
  IfExists if_exists = IfExists::kReplace;
  std::shared_ptr<OutputMonitor> monitor;
  std::stop_token stop;
  /// The file is opened again whenever this count changes. It may be null.
  std::shared_ptr<const std::atomic<int>> reopenings;
};

/// A queue of whole lines for a file or a pipe, which it opens at once on its own thread. A file is
/// locked against other runs, and never ends within a line after a failed write.
std::unique_ptr<OutputQueue> open_line_file(LineFileOptions options);

}  // namespace framejet
