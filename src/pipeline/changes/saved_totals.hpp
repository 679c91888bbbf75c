#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "analytics/rule_evaluator.hpp"
#include "store/event_writer.hpp"

namespace framejet {

/// Keeps the counts of one camera's rules in the store, so that they outlast a restart. A rule
/// starts from 0 if its subject has changed since: see `subject_of`.
class SavedTotals {
 public:
  /// Gives the rules their counts of earlier runs.
  SavedTotals(store::EventWriter& store, std::string source, std::span<RuleEvaluator> rules);

  /// Call when the rules have changed.
  void follow(std::span<const RuleEvaluator> rules);
  /// The counts that have changed since the last call, to be committed with their events.
  std::vector<store::RuleTotal> take_changes(std::span<const RuleEvaluator> rules);

  /// For a source that is removed.
  static store::EventWriter::Commit forget(store::EventWriter& store, const std::string& source);

 private:
  store::EventWriter& store_;
  std::string source_;
  std::map<std::string, std::string> subjects_;  ///< By the rule's name, as is `saved_`.
  std::map<std::string, RuleTotals> saved_;
};

}  // namespace framejet
