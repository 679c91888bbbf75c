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

/// Collects one output's counts and errors over all its files, for its summary. Thread-safe.
class OutputMonitor {
 public:
  explicit OutputMonitor(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  void count_sent(std::int64_t items) { sent_ += items; }
  void count_lost(std::int64_t items) { lost_ += items; }
  void count_waiting(std::int64_t change) { waiting_ += change; }

  /// Logs a warning, at most once a minute.
  void warn(const std::string& message);
  /// Records why items were dropped for slowness. The summary gives the reason after `close`.
  void note_loss(const std::string& message);
  /// Records an error that lost items. The run reports the first such error at its end.
  void note_failure(const std::string& message);
  std::string first_failure() const;

  /// Until `unwatch`, `summary` calls `problem` for the present error of one of the output's files.
  void watch(const void* file, std::function<std::string()> problem);
  void unwatch(const void* file);
  /// From now on, `summary` gives the recorded errors and not the present ones.
  void close() { is_closed_ = true; }

  OutputSummary summary() const;

 private:
  const std::string name_;
  std::atomic<std::int64_t> sent_ = 0;
  std::atomic<std::int64_t> lost_ = 0;
  std::atomic<std::int64_t> waiting_ = 0;
  std::atomic<bool> is_closed_ = false;

  mutable std::mutex files_mutex_;  ///< Held while `problem` runs, which takes its file's mutex.
  std::map<const void*, std::function<std::string()>> files_;

  mutable std::mutex messages_mutex_;
  std::string first_failure_;
  std::string last_loss_;
  std::chrono::steady_clock::time_point next_warning_;
};

}  // namespace framejet
