#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analytics/rule_evaluator.hpp"
#include "sources/source_list.hpp"
#include "store/event_writer.hpp"

namespace framejet {

/// Keeps the sources that are added and the rules that are changed during a run in its store, for
/// the next run. The newer word wins: a change is dropped once the pipeline file changes the same
/// rule, or gets a source of the same name.
///
/// People copy and query a store, so a camera's login is kept apart, in a folder beside it that
/// only this user can read. A failure is logged, and never thrown.
class SavedChanges {
 public:
  using ApplyRule = std::function<void(const std::string& name, const std::optional<RuleConfig>&)>;
  using AddSource = std::function<void(SourceConfig, const std::vector<RuleConfig>& own_rules)>;

  /// Both outlive this object.
  SavedChanges(store::EventWriter& store, const PipelineConfig& config)
      : store_(store), config_(config) {}

  /// Calls `apply` for each changed rule, with nothing for one that was removed.
  void restore_rules(const ApplyRule& apply);
  void restore_sources(const AddSource& add);

  void save_rule(const std::string& name, const std::optional<RuleConfig>& rule);
  /// Returns false for a source that is not kept: one that ends, is pushed, or is a `gst://`.
  bool save_source(const Source& source, std::span<const Rule> own_rules);
  /// Also forgets its rules' counts. Returns whether it had been saved.
  bool forget_source(const std::string& name);

 private:
  std::vector<store::SavedSetting> settings(store::SettingKind kind) const;
  std::optional<RuleConfig> rule_in_file(const std::string& name) const;
  std::string login_path(const std::string& source) const;

  store::EventWriter& store_;
  const PipelineConfig& config_;
};

}  // namespace framejet
