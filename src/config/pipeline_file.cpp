#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/text/choices.hpp"
#include "base/text/text_file.hpp"
#include "config/output_keys.hpp"
#include "config/rule_keys.hpp"
#include "config/setting_keys.hpp"
#include "config/source_keys.hpp"
#include "config/stage_keys.hpp"
#include "framejet/config_text.hpp"
#include "media/url.hpp"

namespace framejet {
namespace {

using In = const YamlNode&;

constexpr std::string_view kTransportWords[] = {"tcp", "udp"};
constexpr std::string_view kMemoryWords[] = {"auto", "device", "unified"};

constexpr SettingKey<SourceConfig> kSourceTlsKeys[] = {
    {"verify", [](In in, auto& out) { out.tls.verify = in.flag(); }},
    {"ca", [](In in, auto& out) { out.tls.ca = in.text(); }},
};

/// A number, or a ratio as video tools write it: "16:9".
double read_aspect(YamlNode ratio) {
  std::ranges::replace(ratio.value, ':', '/');
  return ratio.number();
}

constexpr SettingKey<SourceConfig> kSourceKeys[] = {
    {"uri", [](In in, auto& out) { out.uri = in.text(); }},
    {"name", [](In in, auto& out) { out.name = in.text(); }},
    {"from", [](In in, auto& out) { out.from_seconds = in.seconds(); }},
    {"to", [](In in, auto& out) { out.to_seconds = in.seconds(); }},
    {"realtime", [](In in, auto& out) { out.realtime = in.flag(); }},
    {"loop", [](In in, auto& out) { out.loop = in.flag(); }},
    {"user", [](In in, auto& out) { out.user = in.text(); }},
    {"password", [](In in, auto& out) { out.password = in.text(); }},
    {"transport",
     [](In in, auto& out) {
       out.transport = choose<Transport>("transport", in.text(), kTransportWords);
     }},
    {"timeout", [](In in, auto& out) { out.timeout_seconds = in.seconds(); }},
    {"priority", [](In in, auto& out) { out.priority = in.whole_number(); }},
    {"live", [](In in, auto& out) { out.live = in.flag(); }},
    {"tls", [](In in, auto& out) { read_keys(in, kSourceTlsKeys, out); }},
    {"stream", [](In in, auto& out) { out.stream = in.whole_number(); }},
    {"frame_rate", [](In in, auto& out) { out.frame_rate = in.number(); }},
    {"aspect", [](In in, auto& out) { out.aspect = read_aspect(in); }},
};

YamlNode mapping_of(std::string_view key, YamlNode value) {
  value.key = key;
  return {.kind = YamlNode::Kind::kMapping, .line = value.line, .items = {value}};
}

/// Sources or outputs: each is a mapping, or just its `uri`.
template <typename Config>
std::vector<Config> read_uris(In in, void (*read)(const YamlNode&, Config&)) {
  std::vector<Config> configs;
  for (const YamlNode& item : in.list()) {
    const bool is_mapping = item.kind == YamlNode::Kind::kMapping;
    read(is_mapping ? item : mapping_of("uri", item), configs.emplace_back());
    if (configs.back().uri.empty()) {
      throw YamlError(item.line, fmt::format("an entry of '{}' has no 'uri'", in.key));
    }
  }
  return configs;
}

/// The stages exist already, and hold what the keys at the top gave them.
void read_stages(In in, PipelineConfig& config) {
  const std::vector<YamlNode> items = in.list();
  for (std::size_t i = 0; i < items.size(); ++i) {
    read_stage(items[i], config.stages[i]);
  }
}

void read_for_every_stage(In in, PipelineConfig& config) {
  if (config.stages.empty()) {
    config.stages.emplace_back();  // It keeps the value until it is given a model.
  }
  for (StageConfig& stage : config.stages) {
    read_stage(mapping_of(in.key, in), stage);
  }
}

/// One for every stage; or several, in a list or with commas between, to spread the sources over.
void read_devices(In in, PipelineConfig& config) {
  std::vector<Device> devices;
  for (const std::string& text : in.texts()) {
    std::istringstream names(text + ',');
    for (std::string name; std::getline(names >> std::ws, name, ',');) {
      devices.push_back(parse_device(name));
    }
  }
  if (devices.empty()) {
    throw ConfigError("name a device, or several as in [cuda:0, cuda:1]");
  }
  const bool spreads = devices.size() > 1;
  const YamlNode own{YamlNode::Kind::kText, in.key, in.line,
                     to_string(spreads ? Device() : devices[0])};
  read_for_every_stage(own, config);
  config.devices = spreads ? devices : std::vector<Device>();
}

void read_rules(In in, PipelineConfig& config) {
  config.rules.clear();
  for (const YamlNode& item : in.list()) {
    read_rule(item, config.rules.emplace_back());
  }
}

void read_version(In in, PipelineConfig& /*config*/) {
  if (in.whole_number() != 1) {
    throw ConfigError("this framejet reads version 1, not {}", in.text());
  }
}

constexpr SettingKey<PipelineConfig> kServerKeys[] = {
    {"listen", [](In in, auto& out) { out.server.listen = in.text(); }},
    {"token", [](In in, auto& out) { out.server.token = in.text(); }},
    {"folders", [](In in, auto& out) { out.server.folders = in.texts(); }},
};

constexpr SettingKey<PipelineConfig> kLimitKeys[] = {
    {"watts", [](In in, auto& out) { out.limits.watts = in.number(); }},
    {"celsius", [](In in, auto& out) { out.limits.celsius = in.number(); }},
};

constexpr SettingKey<PipelineConfig> kPipelineKeys[] = {
    {"version", read_version},
    {"sources", [](In in, auto& out) { out.sources = read_uris(in, read_source); }},
    {"stages", read_stages},
    {"outputs", [](In in, auto& out) { out.outputs = read_uris(in, read_output); }},
    {"decode", [](In in, auto& out) { out.decode = parse_decode_mode(in.text()); }},
    {"max_frames", [](In in, auto& out) { out.max_frames = in.whole_number(); }},
    {"device", read_devices},
    {"precision", read_for_every_stage},
    {"batch", read_for_every_stage},
    {"tune", read_for_every_stage},
    {"plugins", read_for_every_stage},
    {"libraries", read_for_every_stage},
    {"max_memory", read_for_every_stage},
    {"calibration", read_for_every_stage},
    {"rules", read_rules},
    {"server", [](In in, auto& out) { read_keys(in, kServerKeys, out); }},
    {"limits", [](In in, auto& out) { read_keys(in, kLimitKeys, out); }},
    {"decoders", [](In in, auto& out) { out.decoders = in.whole_number(); }},
    {"ffmpeg_decoder", [](In in, auto& out) { out.ffmpeg_decoder = in.text(); }},
    {"memory",
     [](In in, auto& out) { out.memory = choose<MemoryMode>("memory", in.text(), kMemoryWords); }},
    {"lockstep", [](In in, auto& out) { out.lockstep = in.flag(); }},
    {"keep_open", [](In in, auto& out) { out.keep_open = in.flag(); }},
};

PipelineConfig read_pipeline(YamlNode root) {
  if (root.kind != YamlNode::Kind::kMapping) {
    throw YamlError(std::max(root.line, 1),
                    "expected a pipeline, with keys such as 'sources' and 'stages'");
  }
  // A stage's own keys win over those at the top, wherever they stand: so its own come last.
  PipelineConfig config;
  const auto stages = std::ranges::find(root.items, "stages", &YamlNode::key);
  if (stages != root.items.end()) {
    config.stages.resize(stages->list().size());
    std::rotate(stages, stages + 1, root.items.end());
  }
  read_keys(root, kPipelineKeys, config);
  return config;
}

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

void anchor_paths(const std::filesystem::path& folder, PipelineConfig& config) {
  const auto anchor = [&](std::string& path) {
    const char* home = std::getenv("HOME");
    if (path.starts_with("~/") && home != nullptr) {
      path.replace(0, 1, home);
    } else if (!path.empty() && path != "-" && !is_url(path)) {
      path = folder / path;
    }
  };
  for (SourceConfig& source : config.sources) {
    const std::string as_written = source.uri;
    anchor(source.uri);
    anchor(source.tls.ca);
    if (source.name.empty()) {  // Then it is referred to by its path.
      rename_source(as_written, source.uri, config);
    }
  }
  for (StageConfig& stage : config.stages) {
    anchor(stage.model);
    anchor(stage.labels);
    anchor(stage.best_crop);
    anchor(stage.engine.calibration);
    std::ranges::for_each(stage.engine.plugins, anchor);
  }
  for (RuleConfig& rule : config.rules) {
    anchor(rule.snapshot);
  }
  std::ranges::for_each(config.server.folders, anchor);
  for (OutputConfig& output : config.outputs) {
    for (std::string* path :
         {&output.uri, &output.tls.ca, &output.tls.certificate, &output.tls.key, &output.spool}) {
      anchor(*path);
    }
  }
}

/// `path` is "KEY" or "KEY.INNER". The inner key may hold dots, as the names of inputs do.
YamlNode nest_under(std::string_view path, const YamlNode& value) {
  const std::size_t dot = path.find('.');
  return mapping_of(path.substr(0, dot),
                    dot == path.npos ? value : mapping_of(path.substr(dot + 1), value));
}

/// `path` is "NAME.KEY", where NAME is that of one of `configs`.
template <typename Config>
void set_by_name(std::string_view path, const YamlNode& value, std::vector<Config>& configs,
                 void (*read)(const YamlNode&, Config&)) {
  Config* longest = nullptr;
  std::string names;
  for (Config& config : configs) {
    if (config.name.empty()) {
      continue;
    }
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", config.name);
    if (path.starts_with(config.name + '.') &&
        (longest == nullptr || config.name.size() > longest->name.size())) {
      longest = &config;
    }
  }
  if (longest == nullptr) {
    throw ConfigError("expected a name and then a key; {}",
                      names.empty() ? "nothing has a name" : "the names are " + names);
  }
  read(nest_under(path.substr(longest->name.size() + 1), value), *longest);
}

void set_by_path(std::string_view path, const std::string& text, bool is_yaml,
                 PipelineConfig& config) {
  const std::string_view head = path.substr(0, path.find('.'));
  const std::string_view rest = path.substr(std::min(head.size() + 1, path.size()));
  try {
    const YamlNode value = is_yaml ? parse_yaml(text, Variables::kKeep)
                                   : YamlNode{.kind = YamlNode::Kind::kText, .value = text};
    if (head == "stages") {
      set_by_name(rest, value, config.stages, read_stage);
    } else if (head == "sources" && rest.starts_with("*.")) {
      for (SourceConfig& source : config.sources) {
        read_source(nest_under(rest.substr(2), value), source);
      }
    } else if (head == "sources" && !rest.empty()) {
      set_by_name(rest, value, config.sources, read_source);
    } else if (head == "rules" && !rest.empty()) {
      set_by_name(rest, value, config.rules, read_rule);
    } else {
      read_keys(nest_under(path, value), kPipelineKeys, config);
    }
  } catch (const Error& error) {
    throw ConfigError("cannot set {}: {}", redact_location(path),
                      without_credentials(error.what()));
  }
}

}  // namespace

void read_source(const YamlNode& mapping, SourceConfig& source) {
  read_keys(mapping, kSourceKeys, source);
}

PipelineConfig load_pipeline(const std::string& path) {
  try {
    const std::string yaml = read_text_file(path, kMaxPipelineFileBytes);
    PipelineConfig config = read_pipeline(parse_yaml(yaml, Variables::kExpand));
    anchor_paths(std::filesystem::path(path).parent_path(), config);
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
    PipelineConfig config = read_pipeline(parse_yaml(yaml, Variables::kKeep));
    anchor_paths({}, config);
    return config;
  } catch (const YamlError& error) {
    throw ConfigError("line {}: {}", error.line, without_credentials(error.what()));
  }
}

void apply_setting(PipelineConfig& config, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == assignment.npos) {
    throw ConfigError("cannot set '{}': write KEY=VALUE, as in stages.detect.score=0.4",
                      redact_location(assignment));
  }
  const std::string text(assignment.substr(equals + 1));
  const bool is_yaml = (text.starts_with('[') && text.ends_with(']')) ||
                       (text.starts_with('{') && text.ends_with('}'));
  set_by_path(assignment.substr(0, equals), text, is_yaml, config);
}

void set_key(PipelineConfig& config, std::string_view path, const std::string& yaml) {
  set_by_path(path, yaml, /*is_yaml=*/true, config);
}

}  // namespace framejet
