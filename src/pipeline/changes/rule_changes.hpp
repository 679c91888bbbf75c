#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "analytics/rule_evaluator.hpp"

namespace framejet {

/// Describes what a rule watches: its stage, classes and condition, and whether it has a line or a
/// zone. A changed rule goes on counting only if this stays the same.
std::string subject_of(const RuleConfig& rule);

/// A rule as it is compared with that of another run, which may have started in another folder.
RuleConfig without_folders(RuleConfig rule);

/// A rule as it may be shown: it names an unnamed source by its URL, which may hold a password.
RuleConfig without_logins(RuleConfig rule);

/// Carries a source's changed rules to its thread, which takes them between frames. Thread-safe.
class RuleInbox {
 public:
  /// Replaces any rules that were not taken yet.
  void post(std::vector<Rule> rules);
  std::optional<std::vector<Rule>> take();

 private:
  std::atomic<bool> has_rules_ = false;  ///< Spares each frame the mutex.
  std::mutex mutex_;
  std::vector<Rule> rules_;
};

}  // namespace framejet
