#include "pipeline/output_plan.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "framejet/error.hpp"
#include "media/file_types.hpp"
#include "pipeline/annotated_writer.hpp"
#include "pipeline/line_file.hpp"

namespace framejet {
namespace {

constexpr std::string_view kSourceField = "{source}";
constexpr std::string_view kFrameField = "{frame}";
constexpr std::string_view kFileField = "{file}";

bool has_field(const Target& target, std::string_view field) {
  return target.pattern.find(field) != std::string::npos;
}

/// No value holds a brace, so none is taken for a field in its turn.
std::string fill_field(std::string pattern, std::string_view field, std::string_view value) {
  for (auto at = pattern.find(field); at != pattern.npos; at = pattern.find(field, at)) {
    pattern.replace(at, field.size(), value);
  }
  return pattern;
}

Target::Kind kind_of_output(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == "txt") {
    return Target::Kind::kMotText;
  }
  if (is_video_path(path)) {
    return Target::Kind::kVideo;
  }
  if (is_image_path(path)) {
    return Target::Kind::kImages;
  }
  std::error_code is_absent;
  if (extension == "jsonl" || extension == "ndjson" || path == kStandardOutput ||
      std::filesystem::is_other(path, is_absent)) {
    return Target::Kind::kJsonLines;
  }
  throw ConfigError(
      "cannot tell what to write to '{}': name a file that ends in .jsonl (JSON Lines), .txt "
      "(MOTChallenge), .mp4 or .mkv (video), or .jpg or .png (images)",
      path);
}

Target make_target(const OutputConfig& output) {
  // Opened anew, it would truncate a file that the shell appends to.
  const std::string path = output.uri == "/dev/stdout" ? std::string(kStandardOutput) : output.uri;
  Target target{kind_of_output(path), path};
  if (target.kind != Target::Kind::kImages &&
      (has_field(target, kFrameField) || has_field(target, kFileField))) {
    throw ConfigError("{}: only images take {} and {}; use {} for a file for each source", path,
                      kFrameField, kFileField, kSourceField);
  }
  return target;
}

FileGuard guard_inputs(const PipelineConfig& config, std::span<const Source> sources) {
  FileGuard guard;
  guard.protect(config.file, "the pipeline file");
  for (const StageConfig& stage : config.stages) {
    guard.protect(stage.model, "the model");
    for (const std::string& plugin : stage.engine.plugins) {
      guard.protect(plugin, "the plugin");
    }
    guard.protect(stage.labels, "the labels");
  }
  for (const SourceConfig& source : config.sources) {
    guard.protect(source.uri, "the source");
  }
  for (const Source& source : sources) {
    for (const std::string& file : source.media.files) {
      guard.protect(file, "the source");
    }
  }
  return guard;
}

std::map<std::string, std::string> name_images(std::span<const Source> sources) {
  std::vector<std::string> paths;
  for (const Source& source : sources) {
    if (source.media.kind != MediaSource::Kind::kVideo) {
      paths.insert(paths.end(), source.media.files.begin(), source.media.files.end());
    }
  }
  std::map<std::string, std::string> by_path;
  const std::vector<std::string> names = distinct_file_names(paths);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    by_path.emplace(paths[i], names[i]);
  }
  return by_path;
}

void claim_files(const Target& target, std::span<const Source> sources, FileGuard& guard) {
  if (target.is_per_source()) {
    for (const Source& source : sources) {
      guard.claim(OutputPlan::path(target, source));
    }
    return;
  }
  if (target.kind != Target::Kind::kJsonLines && sources.size() > 1) {
    std::filesystem::path example = target.pattern;
    example.replace_filename(fmt::format("{}{}", kSourceField, example.extension().string()));
    throw ConfigError("{} sources cannot share {}: name one file for each, as in '{}'",
                      sources.size(), target.pattern, example.string());
  }
  guard.claim(target.pattern);
}

/// `key` is for messages. Each picture needs a name of its own: by its event's id, or else by its
/// source and `distinction`.
void check_event_images(std::string_view key, const std::string& pattern,
                        std::string_view distinction, std::size_t sources) {
  const auto has = [&](std::string_view field) { return pattern.find(field) != pattern.npos; };
  if (!is_image_path(pattern)) {
    throw ConfigError("{} '{}' must end in .jpg or .png", key, pattern);
  }
  if (!has("{id}") && !(has(distinction) && (sources <= 1 || has(kSourceField)))) {
    throw ConfigError(
        "several pictures would be written to {}: tell them apart with {}{}, or {{id}}", pattern,
        sources > 1 ? "{source} and " : "", distinction);
  }
}

void check_event_images(const PipelineConfig& config, std::size_t sources) {
  std::set<std::string> crops;
  for (const StageConfig& stage : config.stages) {
    if (stage.best_crop.empty()) {
      continue;
    }
    check_event_images("best_crop", stage.best_crop, "{track}", sources);
    const std::string own = fill_field(stage.best_crop, "{stage}", std::to_string(crops.size()));
    if (!crops.insert(fill_field(own, "{id}", std::to_string(crops.size()))).second) {
      throw ConfigError("two stages would write to {}: tell them apart with {{stage}}",
                        stage.best_crop);
    }
  }
  for (const RuleConfig& rule : config.rules) {
    if (!rule.snapshot.empty()) {
      check_event_images("snapshot", rule.snapshot, kFrameField, sources);
    }
  }
}

/// The names of stages and rules are users' text, and must not lead a path astray.
std::map<std::string, std::string> make_names_safe(const PipelineConfig& config) {
  std::set<std::string> names;
  std::ranges::transform(config.stages, std::inserter(names, names.end()), &StageConfig::name);
  std::ranges::transform(config.rules, std::inserter(names, names.end()), &RuleConfig::name);
  std::vector<std::string> files;
  files.reserve(names.size());
  for (std::string name : names) {
    std::ranges::replace(name, '/', '_');
    files.push_back(name + ".jpg");
  }
  const std::vector<std::string> stems = distinct_file_names(files);
  std::map<std::string, std::string> safe{{"", "none"}};
  auto stem = stems.begin();
  for (const std::string& name : names) {
    safe[name] = *stem++;
  }
  return safe;
}

std::string unless_guarded(std::string path, const FileGuard& guard) {
  try {
    guard.check(path);
  } catch (const ConfigError& error) {
    throw OutputError("{}", error.what());
  }
  return path;
}

}  // namespace

bool Target::is_per_source() const { return has_field(*this, kSourceField); }

OutputPlan::OutputPlan(const PipelineConfig& config, std::span<const Source> sources)
    : inputs_(guard_inputs(config, sources)),
      claimed_(inputs_),
      safe_names_(make_names_safe(config)) {
  check_event_images(config, sources.size());
  std::ranges::transform(config.outputs, std::back_inserter(targets_), make_target);
  if (std::ranges::any_of(targets_, [](const Target& t) { return has_field(t, kFileField); })) {
    image_names_ = name_images(sources);
  }
  for (const Target& target : targets_) {
    if (target.kind == Target::Kind::kImages) {
      claim_images(target, sources, config.max_frames, claimed_);
    } else {
      claim_files(target, sources, claimed_);
    }
  }
  if (!config.stats.empty()) {
    claimed_.claim(config.stats);
  }
}

void OutputPlan::claim_images(const Target& target, std::span<const Source> sources,
                              std::optional<std::int64_t> max_frames, FileGuard& guard) const {
  std::set<std::string> paths;
  for (const Source& source : sources) {
    // Two frames of a video show whether they all get names of their own.
    const bool is_video = source.media.kind == MediaSource::Kind::kVideo;
    const std::int64_t frames = is_video ? 2 : std::ssize(source.media.files);
    for (std::int64_t i = 0; i < std::min(frames, max_frames.value_or(frames)); ++i) {
      const std::string image = fill(target, source, i, is_video ? "" : source.media.files[i]);
      if (!paths.insert(image).second) {
        throw ConfigError(
            "several frames would be written to {}: tell them apart with {}, {} or {}", image,
            kSourceField, kFrameField, kFileField);
      }
      guard.claim(image);
    }
  }
}

std::string OutputPlan::path(const Target& target, const Source& source) {
  return fill_field(target.pattern, kSourceField, source.file_name);
}

std::string OutputPlan::fill(const Target& target, const Source& source, std::int64_t frame,
                             const std::string& file) const {
  const auto image = image_names_.find(file.empty() ? source.media.files.front() : file);
  const std::string& name = image != image_names_.end() ? image->second : source.file_name;
  return fill_field(fill_field(path(target, source), kFileField, name), kFrameField,
                    fmt::format("{:06}", frame));
}

std::string OutputPlan::image_path(const Target& target, const Source& source, std::int64_t frame,
                                   const std::string& file) const {
  return unless_guarded(fill(target, source, frame, file), inputs_);
}

std::string OutputPlan::event_image_path(const std::string& pattern, const Source& source,
                                         const Event& event) const {
  const Object object = event.object.value_or(Object{});
  const std::pair<std::string_view, std::string> fields[] = {
      {kSourceField, source.file_name},
      {kFrameField, fmt::format("{:06}", event.frame)},
      {"{id}", event.id},
      {"{rule}", safe_names_.at(event.rule)},
      {"{stage}", safe_names_.at(object.stage)},
      {"{track}", std::to_string(object.track.value_or(0))}};
  std::string path = pattern;
  for (const auto& [field, value] : fields) {
    path = fill_field(path, field, value);
  }
  return unless_guarded(path, claimed_);
}

}  // namespace framejet
