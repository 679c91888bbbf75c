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

}  // namespace

bool Target::is_per_source() const { return has_field(*this, kSourceField); }

OutputPlan::OutputPlan(const PipelineConfig& config, std::span<const Source> sources)
    : inputs_(guard_inputs(config, sources)) {
  std::ranges::transform(config.outputs, std::back_inserter(targets_), make_target);
  if (std::ranges::any_of(targets_, [](const Target& t) { return has_field(t, kFileField); })) {
    image_names_ = name_images(sources);
  }
  FileGuard guard = inputs_;
  for (const Target& target : targets_) {
    if (target.kind == Target::Kind::kImages) {
      claim_images(target, sources, config.max_frames, guard);
    } else {
      claim_files(target, sources, guard);
    }
  }
  if (!config.stats.empty()) {
    guard.claim(config.stats);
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
  std::string image = fill(target, source, frame, file);
  try {
    inputs_.check(image);
  } catch (const ConfigError& error) {
    throw OutputError("{}", error.what());
  }
  return image;
}

}  // namespace framejet
