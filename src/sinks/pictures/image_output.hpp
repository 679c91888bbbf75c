#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "base/timing/stopwatch.hpp"
#include "media/encode/atomic_file.hpp"
#include "media/encode/writer.hpp"
#include "sinks/output_queue.hpp"

namespace framejet {

/// Writes one source's pictures on a thread of its own. Each appears whole or not at all.
class ImageOutput {
 public:
  struct Options {
    std::shared_ptr<OutputMonitor> monitor;
    IfExists if_exists = IfExists::kReplace;
    bool is_live = false;
    /// Whether every picture fails alone. If not, a failure that will not go away, and any failure
    /// of a file's pictures, ends the output: `write` and `finish` then throw it.
    bool fails_alone = false;
    std::stop_token stop;
  };

  explicit ImageOutput(Options options);

  /// Draws the picture, and does not wait until it is encoded and written.
  void write(const std::string& path, const Picture& picture, const Overlay& overlay);
  /// For an event that names its picture: it waits, and returns the path that the picture got, or
  /// nothing if that has failed. A live source waits only briefly for a slow disk. It then gets
  /// `unique_path`, where the picture will be once the disk has taken it.
  std::string write_and_wait(const std::string& path, const std::string& unique_path,
                             const Picture& picture, const Overlay& overlay);

  void close() { queue_.close(); }
  void finish() { queue_.finish(); }

 private:
  Options options_;
  OutputQueue queue_;
  double wait_budget_seconds_;
  Stopwatch since_budget_;
};

}  // namespace framejet
