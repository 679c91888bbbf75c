#include <cstdlib>
#include <filesystem>

#include "base/text/text_file.hpp"
#include "base/url.hpp"
#include "config/key_table.hpp"
#include "framejet/config_text.hpp"

namespace framejet {
namespace {

void rename_source(const std::string& from, const std::string& to, PipelineConfig& config) {
  for (StageConfig& stage : config.stages) {
    std::ranges::replace(stage.sources, from, to);
    for (TargetConfig& target : stage.start) {
      target.source = target.source == from ? to : target.source;
    }
  }
  for (RuleConfig& rule : config.rules) {
    std::ranges::replace(rule.sources, from, to);
  }
}

void resolve_paths(const std::filesystem::path& folder, PipelineConfig& config) {
  const auto resolve = [&](std::string& path) {
    const char* home = std::getenv("HOME");
    if (path.starts_with("~/") && home != nullptr) {
      path.replace(0, 1, home);
    } else if (!path.empty() && path != "-" && !is_url(path)) {
      path = folder / path;
    }
  };
  for (const SourceConfig& source : config.sources) {
    if (source.name.empty()) {  // Stages and rules then refer to the source by its path.
      std::string resolved = source.uri;
      resolve(resolved);
      rename_source(source.uri, resolved, config);
    }
  }
  kPipelineKeys.visit_paths(config, resolve);
}

PipelineConfig read_pipeline(YamlNode root, const std::filesystem::path& folder) {
  if (root.kind != YamlNode::Kind::kMapping) {
    throw YamlError(std::max(root.line, 1),
                    "expected a pipeline, with keys such as 'sources' and 'stages'");
  }
  // `stages` is read last, so that a stage's own keys override the top-level ones.
  PipelineConfig config;
  const auto stages = std::ranges::find(root.items, "stages", &YamlNode::key);
  if (stages != root.items.end()) {
    config.stages.resize(stages->list().size());
    std::rotate(stages, stages + 1, root.items.end());
  }
  kPipelineKeys.read(root, config);
  resolve_paths(folder, config);
  return config;
}

}  // namespace

PipelineConfig load_pipeline(const std::string& path) {
  try {
    const std::string yaml = read_text_file(path, kMaxPipelineFileBytes);
    PipelineConfig config = read_pipeline(parse_yaml(yaml, Variables::kExpand),
                                          std::filesystem::path(path).parent_path());
    config.file = path;
    return config;
  } catch (const YamlError& error) {
    throw ConfigError("{}, line {}: {}", path, error.line, without_credentials(error.what()));
  } catch (const Error& error) {
    throw ConfigError("{}", without_credentials(error.what()));
  }
}

PipelineConfig parse_pipeline(const std::string& yaml) {
  try {
    return read_pipeline(parse_yaml(yaml, Variables::kKeep), {});
  } catch (const YamlError& error) {
    throw ConfigError("line {}: {}", error.line, without_credentials(error.what()));
  }
}

}  // namespace framejet
