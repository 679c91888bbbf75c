#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "framejet/summary.hpp"

namespace framejet {

/// The counts and the health of one output, over all its files. Any thread may call it.
class OutputMonitor {
 public:
  explicit OutputMonitor(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  void count_sent(std::int64_t items) { sent_ += items; }
  void count_lost(std::int64_t items) { lost_ += items; }
  void count_waiting(std::int64_t change) { waiting_ += change; }

  /// Logs a problem, but at most one a minute.
  void warn(const std::string& message);
  /// Notes why items were lost. The summary gives it once the output is closed.
  void note_loss(const std::string& message);
  /// The same for a loss by an error, and not by slowness. The run ends with the first of these.
  void note_failure(const std::string& message);
  std::string first_failure() const;

  /// Until `unwatch`, summaries ask `problem` what is wrong with one of the output's files.
  void watch(const void* file, std::function<std::string()> problem);
  void unwatch(const void* file);
  /// Nothing more will be written.
  void close() { is_closed_ = true; }

  OutputSummary summary() const;

 private:
  const std::string name_;
  std::atomic<std::int64_t> sent_ = 0;
  std::atomic<std::int64_t> lost_ = 0;
  std::atomic<std::int64_t> waiting_ = 0;
  std::atomic<bool> is_closed_ = false;

  mutable std::mutex files_mutex_;  ///< Held while a file is asked, which takes its own lock.
  std::map<const void*, std::function<std::string()>> files_;

  mutable std::mutex messages_mutex_;
  std::string first_failure_;
  std::string last_loss_;
  std::chrono::steady_clock::time_point next_warning_;
};

}  // namespace framejet
