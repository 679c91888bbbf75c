#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "core/text.hpp"
#include "core/words.hpp"
#include "framejet/config.hpp"
#include "media/url.hpp"
#include "pipeline/setting_keys.hpp"

namespace framejet {
namespace {

using In = const Setting&;

std::vector<std::string> read_names(In in) {
  std::vector<std::string> names;
  for (const Setting& item : in.list()) {
    names.push_back(item.text());
  }
  return names;
}

std::array<float, 3> read_channels(In in) {
  const std::vector<Setting> items = in.list();
  if (items.size() != 1 && items.size() != 3) {
    throw ConfigError("expected one number or three, not {}", items.size());
  }
  std::array<float, 3> channels{};
  for (std::size_t i = 0; i < channels.size(); ++i) {
    channels[i] = static_cast<float>(items[i % items.size()].number());
  }
  return channels;
}

Size read_size(In in) {
  Shape sides;
  for (const Setting& item : in.list()) {
    std::ranges::copy(parse_shape(item.text()), std::back_inserter(sides));
  }
  if (sides.empty() || sides.size() > 2) {
    throw ConfigError("expected one side, or [width, height]");
  }
  return {static_cast<int>(sides.front()), static_cast<int>(sides.back())};
}

constexpr std::string_view kColorKeyWords[] = {"rgb", "bgr"};
constexpr std::string_view kFitKeyWords[] = {"letterbox", "top-left", "stretch", "center-crop",
                                             "full-height"};

constexpr SettingKey<PreprocessOptions> kPreprocessKeys[] = {
    {"color",
     [](In in, auto& out) { out.color = choose<ColorOrder>("order", in.text(), kColorKeyWords); }},
    {"fit", [](In in, auto& out) { out.fit = choose<Fit>("fit", in.text(), kFitKeyWords); }},
    {"size", [](In in, auto& out) { out.size = read_size(in); }},
    {"pad", [](In in, auto& out) { out.pad = in.number(); }},
    {"scale", [](In in, auto& out) { out.scale = in.number(); }},
    {"mean", [](In in, auto& out) { out.mean = read_channels(in); }},
    {"std", [](In in, auto& out) { out.std = read_channels(in); }},
};

void read_shapes(In in, StageConfig& stage) {
  for (const Setting& input : in.mapping()) {
    set_shape(stage.engine, input.key, input.text());
  }
}

/// A mapping from pattern to precision, in the file's order.
void read_layer_precisions(In in, StageConfig& stage) {
  for (const Setting& layers : in.mapping()) {
    stage.engine.layer_precisions.push_back({layers.key, parse_precision(layers.text())});
  }
}

constexpr SettingKey<StageConfig> kStageKeys[] = {
    {"name", [](In in, auto& out) { out.name = in.text(); }},
    {"model", [](In in, auto& out) { out.model = in.text(); }},
    {"format", [](In in, auto& out) { out.format = in.text(); }},
    {"labels", [](In in, auto& out) { out.labels = in.text(); }},
    {"classes", [](In in, auto& out) { out.classes = read_names(in); }},
    {"score", [](In in, auto& out) { out.score = in.number(); }},
    {"iou", [](In in, auto& out) { out.iou = in.number(); }},
    {"max_objects", [](In in, auto& out) { out.max_objects = in.whole_number(); }},
    {"track", [](In in, auto& out) { out.track = in.flag(); }},
    {"preprocess", [](In in, auto& out) { read_keys(in, kPreprocessKeys, out.preprocess); }},
    {"sources", [](In in, auto& out) { out.sources = read_names(in); }},
    {"device", [](In in, auto& out) { out.engine.device = parse_device(in.text()); }},
    {"precision", [](In in, auto& out) { out.engine.precision = parse_precision(in.text()); }},
    {"batch", [](In in, auto& out) { out.engine.batch = in.whole_number(); }},
    {"tune", [](In in, auto& out) { out.engine.tuning = parse_tuning(in.text()); }},
    {"shape", read_shapes},
    {"layer_precision", read_layer_precisions},
    {"plugins", [](In in, auto& out) { out.engine.plugins = read_names(in); }},
    {"max_memory",
     [](In in, auto& out) { out.engine.max_memory_bytes = parse_byte_size(in.text()); }},
    {"calibration"},
    {"input"},
    {"where"},
    {"attach"},
    {"start"},
};

constexpr SettingKey<SourceConfig> kSourceKeys[] = {
    {"uri", [](In in, auto& out) { out.uri = in.text(); }},
    {"name", [](In in, auto& out) { out.name = in.text(); }},
    {"from", [](In in, auto& out) { out.from_seconds = in.seconds(); }},
    {"to", [](In in, auto& out) { out.to_seconds = in.seconds(); }},
    {"user"},
    {"password"},
};

constexpr SettingKey<OutputConfig> kOutputKeys[] = {
    {"uri", [](In in, auto& out) { out.uri = in.text(); }},
    {"topic"},
    {"send"},
    {"qos"},
};

Setting mapping_of(std::string_view key, Setting value) {
  value.key = key;
  return {.kind = Setting::Kind::kMapping, .line = value.line, .items = {value}};
}

/// Sources or outputs: each is a mapping, or just its `uri`.
template <typename Config, std::size_t kCount>
std::vector<Config> read_uris(In in, const SettingKey<Config> (&keys)[kCount]) {
  std::vector<Config> configs;
  for (const Setting& item : in.list()) {
    const bool is_mapping = item.kind == Setting::Kind::kMapping;
    read_keys(is_mapping ? item : mapping_of("uri", item), keys, configs.emplace_back());
    if (configs.back().uri.empty()) {
      throw SettingError(item.line, fmt::format("an entry of '{}' has no 'uri'", in.key));
    }
  }
  return configs;
}

/// The stages exist already, and hold what the keys at the top gave them.
void read_stages(In in, PipelineConfig& config) {
  const std::vector<Setting> items = in.list();
  for (std::size_t i = 0; i < items.size(); ++i) {
    read_keys(items[i], kStageKeys, config.stages[i]);
  }
}

void read_for_every_stage(In in, PipelineConfig& config) {
  if (config.stages.empty()) {
    config.stages.emplace_back();  // It keeps the value until it is given a model.
  }
  for (StageConfig& stage : config.stages) {
    read_keys(mapping_of(in.key, in), kStageKeys, stage);
  }
}

void read_version(In in, PipelineConfig& /*config*/) {
  if (in.whole_number() != 1) {
    throw ConfigError("this framejet reads version 1, not {}", in.text());
  }
}

constexpr SettingKey<PipelineConfig> kPipelineKeys[] = {
    {"version", read_version},
    {"sources", [](In in, auto& out) { out.sources = read_uris(in, kSourceKeys); }},
    {"stages", read_stages},
    {"outputs", [](In in, auto& out) { out.outputs = read_uris(in, kOutputKeys); }},
    {"decode", [](In in, auto& out) { out.decode = parse_decode_mode(in.text()); }},
    {"max_frames", [](In in, auto& out) { out.max_frames = in.whole_number(); }},
    {"device", read_for_every_stage},
    {"precision", read_for_every_stage},
    {"batch", read_for_every_stage},
    {"tune", read_for_every_stage},
    {"plugins", read_for_every_stage},
    {"max_memory", read_for_every_stage},
    {"calibration"},
    {"rules"},
};

PipelineConfig read_pipeline(Setting root) {
  if (root.kind != Setting::Kind::kMapping) {
    throw SettingError(std::max(root.line, 1),
                       "expected a pipeline, with keys such as 'sources' and 'stages'");
  }
  // A stage's own keys win over those at the top, wherever they stand: so its own come last.
  PipelineConfig config;
  const auto stages = std::ranges::find(root.items, "stages", &Setting::key);
  if (stages != root.items.end()) {
    config.stages.resize(stages->list().size());
    std::rotate(stages, stages + 1, root.items.end());
  }
  read_keys(root, kPipelineKeys, config);
  return config;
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
    // A stage may refer to a source without a name by its path.
    for (StageConfig& stage : config.stages) {
      if (source.name.empty()) {
        std::ranges::replace(stage.sources, as_written, source.uri);
      }
    }
  }
  for (StageConfig& stage : config.stages) {
    anchor(stage.model);
    anchor(stage.labels);
    std::ranges::for_each(stage.engine.plugins, anchor);
  }
  for (OutputConfig& output : config.outputs) {
    anchor(output.uri);
  }
}

/// `path` is "KEY" or "KEY.INNER". The inner key may hold dots, as the names of inputs do.
Setting nest_under(std::string_view path, const Setting& value) {
  const std::size_t dot = path.find('.');
  return mapping_of(path.substr(0, dot),
                    dot == path.npos ? value : mapping_of(path.substr(dot + 1), value));
}

/// `path` is "NAME.KEY", where NAME is that of one of `configs`.
template <typename Config, std::size_t kCount>
void set_by_name(std::string_view path, const Setting& value, std::vector<Config>& configs,
                 const SettingKey<Config> (&keys)[kCount]) {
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
  read_keys(nest_under(path.substr(longest->name.size() + 1), value), keys, *longest);
}

}  // namespace

PipelineConfig load_pipeline(const std::string& path) {
  try {
    const std::string yaml = read_text_file(path, kMaxPipelineFileBytes);
    PipelineConfig config = read_pipeline(parse_settings(yaml, Variables::kExpand));
    anchor_paths(std::filesystem::path(path).parent_path(), config);
    config.file = path;
    return config;
  } catch (const SettingError& error) {
    throw ConfigError("{}, line {}: {}", path, error.line, error.what());
  } catch (const Error& error) {
    throw ConfigError("{}", error.what());
  }
}

void apply_setting(PipelineConfig& config, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == assignment.npos) {
    throw ConfigError("cannot set '{}': write KEY=VALUE, as in stages.detect.score=0.4",
                      assignment);
  }
  const std::string_view path = assignment.substr(0, equals);
  const std::string text(assignment.substr(equals + 1));
  const std::string_view head = path.substr(0, path.find('.'));
  const std::string_view rest = path.substr(std::min(head.size() + 1, path.size()));
  try {
    const bool is_yaml = (text.starts_with('[') && text.ends_with(']')) ||
                         (text.starts_with('{') && text.ends_with('}'));
    const Setting value = is_yaml ? parse_settings(text, Variables::kKeep)
                                  : Setting{.kind = Setting::Kind::kText, .value = text};
    if (head == "stages") {
      set_by_name(rest, value, config.stages, kStageKeys);
    } else if (head == "sources" && !rest.empty()) {
      set_by_name(rest, value, config.sources, kSourceKeys);
    } else {
      read_keys(mapping_of(path, value), kPipelineKeys, config);
    }
  } catch (const Error& error) {
    throw ConfigError("cannot set {}: {}", path, error.what());
  }
}

}  // namespace framejet
