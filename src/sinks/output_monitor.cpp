#include "sinks/output_monitor.hpp"

#include "base/log.hpp"

namespace framejet {

void OutputMonitor::warn(const std::string& message) {
  {
    const std::scoped_lock lock(messages_mutex_);
    const auto now = std::chrono::steady_clock::now();
    if (now < next_warning_) {
      return;
    }
    next_warning_ = now + std::chrono::minutes(1);
  }
  log::warning("{}", message);
}

void OutputMonitor::note_loss(const std::string& message) {
  const std::scoped_lock lock(messages_mutex_);
  last_loss_ = message;
}

void OutputMonitor::note_failure(const std::string& message) {
  const std::scoped_lock lock(messages_mutex_);
  if (first_failure_.empty()) {
    first_failure_ = message;
  }
}

std::string OutputMonitor::first_failure() const {
  const std::scoped_lock lock(messages_mutex_);
  return first_failure_;
}

void OutputMonitor::watch(const void* file, std::function<std::string()> problem) {
  const std::scoped_lock lock(files_mutex_);
  files_[file] = std::move(problem);
}

void OutputMonitor::unwatch(const void* file) {
  const std::scoped_lock lock(files_mutex_);
  files_.erase(file);
}

OutputSummary OutputMonitor::summary() const {
  OutputSummary summary{.name = name_, .sent = sent_, .lost = lost_, .waiting = waiting_};
  if (is_closed_) {
    const std::scoped_lock lock(messages_mutex_);
    summary.error = first_failure_.empty() ? last_loss_ : first_failure_;
  } else {
    const std::scoped_lock lock(files_mutex_);
    for (auto file = files_.begin(); file != files_.end() && summary.error.empty(); ++file) {
      summary.error = file->second();
    }
  }
  summary.connected = summary.error.empty();
  return summary;
}

}  // namespace framejet
