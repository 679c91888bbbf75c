#include "pipeline/changes/saved_changes.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/io/disk_cache.hpp"
#include "base/io/files.hpp"
#include "base/log.hpp"
#include "base/url.hpp"
#include "config/config_json.hpp"
#include "config/key_table.hpp"
#include "pipeline/changes/rule_changes.hpp"
#include "pipeline/changes/saved_totals.hpp"

namespace framejet {
namespace {

using SavedJson = nlohmann::ordered_json;
using store::SettingKind;

/// Runs `action`, and logs a failure after `consequence`.
void attempt_or_warn(const std::string& consequence, const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    log::warning("{}: {}", consequence, without_credentials(error.what()));
  }
}

/// So that a change that was confirmed to its caller outlasts a kill.
void await_commit(const store::EventWriter::Commit& commit) {
  if (commit.wait_for(std::chrono::seconds(5)) != std::future_status::ready) {
    throw OutputError("the store is stalled");
  }
  commit.get();
}

template <typename Config>
Config read_saved(const KeyTable<Config>& keys, const SavedJson& json) {
  Config config;
  keys.read(parse_yaml(json.dump(), Variables::kKeep), config);
  return config;
}

SavedJson saved_form_of(const RuleConfig& rule) {
  return SavedJson::parse(to_json(without_logins(rule)));
}

std::vector<std::string> paths_of_rule(RuleConfig rule) {
  std::vector<std::string> paths;
  kRuleKeys.visit_paths(rule, [&](std::string& path) { paths.push_back(path); });
  return paths;
}

/// Tells whether the pipeline file's rule has been edited. Empty if the file has no such rule.
std::string version_of_rule(const std::optional<RuleConfig>& rule) {
  return rule ? content_hash(to_json(without_folders(without_logins(*rule)))) : "";
}

}  // namespace

std::vector<store::SavedSetting> SavedChanges::settings(SettingKind kind) const {
  std::vector<store::SavedSetting> found;
  attempt_or_warn("cannot read the changes of earlier runs",
                  [&] { found = store::EventReader(store_.path()).settings(kind); });
  return found;
}

std::optional<RuleConfig> SavedChanges::rule_in_file(const std::string& name) const {
  const auto found = std::ranges::find(config_.rules, name, &RuleConfig::name);
  return found != config_.rules.end() ? std::optional(*found) : std::nullopt;
}

std::string SavedChanges::login_path(const std::string& source) const {
  return fmt::format("{}-logins/{}", store_.path(), content_hash(source));
}

void SavedChanges::save_rule(const std::string& name, const std::optional<RuleConfig>& rule) {
  attempt_or_warn(fmt::format("the change of rule '{}' may not outlast a restart", name), [&] {
    const std::optional<RuleConfig> in_file = rule_in_file(name);
    if (!rule && !in_file) {
      return await_commit(store_.remove_setting(SettingKind::kRule, name));
    }
    const SavedJson saved = {{"rule", rule ? saved_form_of(*rule) : SavedJson()},
                             {"file_version", version_of_rule(in_file)},
                             {"file_paths", paths_of_rule(in_file.value_or(RuleConfig{}))}};
    await_commit(store_.save_setting(SettingKind::kRule, {name, saved.dump()}));
  });
}

void SavedChanges::restore_rules(const ApplyRule& apply) {
  for (const store::SavedSetting& setting : settings(SettingKind::kRule)) {
    const std::string& name = setting.name;
    attempt_or_warn(fmt::format("an earlier run's change of rule '{}' is left out", name), [&] {
      const SavedJson saved = SavedJson::parse(setting.definition);
      const std::optional<RuleConfig> in_file = rule_in_file(name);
      if (saved.at("file_version") != version_of_rule(in_file)) {
        log::warning("rule '{}' has changed in the pipeline since, so this is dropped: {}", name,
                     saved.at("rule").is_null() ? "its removal" : saved.at("rule").dump());
        store_.remove_setting(SettingKind::kRule, name);
        return;
      }
      std::optional<RuleConfig> rule;
      if (!saved.at("rule").is_null()) {
        rule = read_saved(kRuleKeys, saved.at("rule"));
        // The file's paths are spelt otherwise if it has moved, or the run starts elsewhere.
        const std::vector<std::string> then = saved.at("file_paths");
        const std::vector<std::string> now = paths_of_rule(in_file.value_or(RuleConfig{}));
        kRuleKeys.visit_paths(*rule, [&](std::string& path) {
          if (const auto found = std::ranges::find(then, path); found != then.end()) {
            path = now.at(found - then.begin());
          }
        });
      }
      apply(name, rule);
      log::info("rule '{}' stays {}, as in an earlier run", name,
                !rule     ? "removed"
                : in_file ? "changed"
                          : "added");
    });
  }
}

bool SavedChanges::save_source(const Source& source, std::span<const Rule> own_rules) {
  const std::string& location = source.media.files.front();
  if (!may_never_end(source) || source.config.pushed || is_gstreamer_url(location)) {
    return false;
  }
  attempt_or_warn(fmt::format("source '{}' may not outlast a restart", source.name), [&] {
    SourceConfig config = source.config;
    config.uri = is_remote(location) ? location : std::filesystem::absolute(location).string();
    // Stages and rules know an unnamed source by its URL, so it stays unnamed if it can.
    if (!config.name.empty() || source.name != redact_location(config.uri)) {
      config.name = source.name;
    }
    SourceConfig shown = config;
    shown.uri = redact_location(config.uri);
    shown.user = shown.password = "";
    const bool has_login = shown.uri != config.uri || !(config.user + config.password).empty();
    SavedJson saved = {{"source", SavedJson::parse(to_json_with_login(shown))},
                       {"has_login", has_login},
                       {"rules", SavedJson::array()}};
    for (const Rule& rule : own_rules) {
      saved["rules"].push_back(saved_form_of(rule.config));
    }
    if (has_login) {
      const std::filesystem::path path = login_path(source.name);
      const std::string folder = path.parent_path();
      mkdir(folder.c_str(), S_IRWXU);
      std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
      // With the whole URL, so that no edit of the store sends the password to another host.
      write_file_atomically(path, to_json_with_login(config), Durability::kOnDisk);
    }
    await_commit(store_.save_setting(SettingKind::kSource, {source.name, saved.dump()}));
  });
  return true;
}

void SavedChanges::restore_sources(const AddSource& add) {
  for (const store::SavedSetting& setting : settings(SettingKind::kSource)) {
    const std::string& name = setting.name;
    attempt_or_warn(fmt::format("source '{}' of an earlier run is left out", name), [&] {
      const auto has_the_name = [&](const SourceConfig& source) {
        return name == (source.name.empty() ? redact_location(source.uri) : source.name);
      };
      if (std::ranges::any_of(config_.sources, has_the_name)) {
        log::info("source '{}' is in the pipeline now, which replaces the added one", name);
        store_.remove_setting(SettingKind::kSource, name);
        std::filesystem::remove(login_path(name));
        return;
      }
      const SavedJson saved = SavedJson::parse(setting.definition);
      SavedJson keys = saved.at("source");
      if (saved.at("has_login").get<bool>()) {
        // Without exceptions, whose text would quote the file.
        keys = SavedJson::parse(read_file(login_path(name), kMaxPipelineFileBytes), nullptr, false);
      }
      if (!keys.is_object()) {
        throw ConfigError("what was saved of it is damaged");
      }
      SourceConfig source = read_saved(kSourceKeys, keys);
      if (is_gstreamer_url(source.uri)) {
        throw ConfigError("a store may not start a GStreamer pipeline");
      }
      std::vector<RuleConfig> rules;
      for (const SavedJson& rule : saved.at("rules")) {
        rules.push_back(read_saved(kRuleKeys, rule));
      }
      add(std::move(source), rules);
      log::info("source '{}' stays added, as in an earlier run", name);
    });
  }
}

bool SavedChanges::forget_source(const std::string& name) {
  const bool was_saved =
      std::ranges::count(settings(SettingKind::kSource), name, &store::SavedSetting::name) > 0;
  attempt_or_warn(fmt::format("source '{}' may return after a restart", name), [&] {
    SavedTotals::forget(store_, name);
    await_commit(store_.remove_setting(SettingKind::kSource, name));
    std::filesystem::remove(login_path(name));
  });
  return was_saved;
}

}  // namespace framejet
