#include "framejet/evaluate.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <tuple>
#include <utility>

#include "base/io/files.hpp"
#include "base/log.hpp"
#include "base/text/strings.hpp"
#include "base/text/unicode.hpp"
#include "config/validation.hpp"
#include "framejet/error.hpp"
#include "media/reader.hpp"
#include "model/builder/architectures.hpp"
#include "pipeline/run.hpp"
#include "sinks/datasets/coco_annotations.hpp"
#include "sinks/files/file_guard.hpp"
#include "tasks/labels/labels.hpp"
#include "tasks/load_model.hpp"
#include "tools/eval/map_scorer.hpp"
#include "tools/eval/map_truth.hpp"
#include "tools/eval/scorer.hpp"
#include "tools/eval/text_labels.hpp"

namespace framejet {
namespace {

constexpr float kEvaluationScore = 0.01F;
constexpr float kEvaluationIou = 0.65F;
/// Leaves the limit to the model's task. Like kScoreOfFormat, it is just below the usual value, so
/// that assigning 100 or 4,096 is noticed.
constexpr int kMaxObjectsOfTask = 4095;

/// An Ultralytics data set's YAML file has `kpt_shape` if its labels have keypoints. Returns
/// nothing for any other file of class names.
std::optional<bool> describes_keypoints(const std::string& names_text) {
  try {
    const YAML::Node description = YAML::Load(names_text);
    const bool is_description = description.IsMap() && description["names"];
    return is_description ? std::optional(description["kpt_shape"].IsDefined()) : std::nullopt;
  } catch (const YAML::Exception&) {
    return std::nullopt;
  }
}

GroundTruth read_any_truth(const EvaluationOptions& options, std::span<const std::string> images,
                           const ModelTraits& model) {
  const std::filesystem::path path(options.truth);
  const Task& task = model.task;
  if (task.gives_shares || task.gives_depth) {
    if (GroundTruth maps = find_true_maps(path, images); !maps.images.empty()) {
      return maps;
    }
    if (task.gives_depth) {
      throw ConfigError(
          "{} must be a folder with a .png or .npy of depths for each image, of the same name",
          options.truth);
    }
  }
  const bool needs_outlines = task.gives_masks || task.gives_corners || task.gives_shares;
  if (!std::filesystem::is_directory(path) && ascii_lower(path.extension().string()) != ".txt") {
    if (!options.names.empty()) {
      throw ConfigError("names are for YOLO labels: {} has its own", options.truth);
    }
    return read_coco_truth(path, images, needs_outlines || model.task.takes_decoder);
  }
  const std::string names = options.names.empty() ? (path / "classes.txt").string() : options.names;
  const bool has_names = !options.names.empty() || std::filesystem::exists(names);
  const std::string text = has_names ? read_labels_text(names) : "";
  std::optional<bool> with_keypoints = describes_keypoints(text);
  if (!with_keypoints && model.keypoints > 0) {
    with_keypoints = true;
  } else if (!with_keypoints && needs_outlines) {
    with_keypoints = false;
  }
  return read_yolo_truth(path, images, has_names ? parse_labels(text) : model.labels,
                         with_keypoints);
}

std::vector<std::optional<int>> pair_classes(std::span<const std::string> labels,
                                             const GroundTruth& truth) {
  std::vector<std::string> names;
  std::ranges::transform(truth.categories, std::back_inserter(names), &GroundTruth::Category::name);
  return match_classes(labels, names);
}

/// Counts the labelled objects of each category that the stage's `classes` allows.
std::map<int, std::int64_t> count_objects(const GroundTruth& truth, const StageConfig& stage,
                                          std::span<const std::string> labels,
                                          std::span<const std::optional<int>> categories) {
  std::vector<bool> is_wanted(truth.categories.size(), stage.classes.empty());
  const std::vector<unsigned char> wanted = wanted_classes(labels, stage.classes);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (wanted[i] != 0 && categories[i]) {
      is_wanted[*categories[i]] = true;
    }
  }
  std::map<int, std::int64_t> counts;
  for (const auto& [path, image] : truth.images) {
    for (const LabelledObject& object : image.objects) {
      if (is_wanted[object.category] && object.counts()) {
        ++counts[object.category];
      }
    }
  }
  if (counts.empty()) {
    throw ConfigError("the labels have no object to find in these images");
  }
  std::vector<std::string> unknown;
  for (const auto& [category, count] : counts) {
    if (std::ranges::count(categories, category) == 0) {
      unknown.push_back(truth.categories[category].name);
    }
  }
  if (unknown.size() == counts.size()) {
    throw ConfigError(
        "the model has none of the labels' classes, such as '{}', and its first is '{}': give it "
        "their names with --labels",
        unknown.front(), labels.front());
  }
  if (!unknown.empty()) {
    log::warning("these classes score 0, since the model lacks their names: {}",
                 join(unknown, ", "));
  }
  return counts;
}

/// Without `find`, an open-vocabulary model looks for the classes of the labels.
StageConfig with_phrases(StageConfig stage, const EvaluationOptions& options,
                         std::span<const std::string> images) {
  if (stage.engine.find.empty() && needs_phrases(stage.model)) {
    for (const auto& category : read_any_truth(options, images, {}).categories) {
      // Roboflow's exports name a supercategory like one of the classes.
      const std::string phrase = "a " + unicode_lower(plain_class_name(category.name));
      if (std::ranges::count(stage.engine.find, phrase) == 0) {
        stage.engine.find.push_back(phrase);
      }
    }
  }
  return stage;
}

/// Settles those of `evaluation_stage`'s values that depend on the task. Aerial pictures hold
/// hundreds of oriented boxes, so COCO's limit is not for them, and maps have no thresholds.
std::pair<StageConfig, LoadedModel> load_for_evaluation(StageConfig stage) {
  const bool is_limit_open = stage.max_objects == kMaxObjectsOfTask;
  if (is_limit_open) {
    stage.max_objects = kCocoMaxFound;
  }
  LoadedModel loaded = load_stage_model(stage);
  const Task task = loaded.traits.task;
  if (task.gives_shares || task.gives_depth) {
    stage.score = stage.score == kEvaluationScore ? kScoreOfFormat : stage.score;
    stage.iou = stage.iou == kEvaluationIou ? kIouOfFormat : stage.iou;
  }
  if (is_limit_open && (task.gives_corners || !task.detects)) {
    stage.max_objects = StageConfig().max_objects;
    loaded = load_stage_model(stage);
  }
  return {std::move(stage), std::move(loaded)};
}

void check_predictions_path(const StageConfig& stage, const EvaluationOptions& options,
                            std::span<const std::string> images) {
  FileGuard guard;
  guard.protect(stage);
  guard.protect(options.truth, "the true labels");
  guard.protect(options.names, "the names");
  for (const std::string& image : images) {
    guard.protect(image, "an image");
  }
  guard.check(options.predictions);
  if (!options.predictions.ends_with(".json")) {
    throw ConfigError("the file of predictions must be named .json, unlike {}",
                      options.predictions);
  }
}

/// Runs the model, and gives each labelled image's frame to a Scorer or a MapScorer.
Summary score_images(const StageConfig& stage, const LoadedModel& loaded,
                     const std::vector<MediaSource>& sources, const EvaluationOptions& options,
                     const GroundTruth& truth, auto& scorer) {
  const std::vector<std::string>& paths = sources.front().files;
  if (truth.images.size() < paths.size()) {
    log::warning("{} of the {} images are not in {}, and are left out",
                 paths.size() - truth.images.size(), paths.size(), options.truth);
  }

  std::int64_t later_pages = 0;
  Run run({.sources = {{options.images}}, .stages = {stage}, .progress = true},
          {[&](auto&) { return std::vector(sources); }, open_reader,
           [&](auto&) { return LoadedModel(loaded); }});
  while (const std::optional<FrameResult> frame = run.next()) {
    if (frame->page > 0) {
      ++later_pages;
      continue;
    }
    const auto found = truth.images.find(frame->file.empty() ? paths.front() : frame->file);
    if (found == truth.images.end()) {
      continue;
    }
    const auto& [path, image] = *found;
    if (image.size && *image.size != Size{frame->width, frame->height}) {
      log::warning("{} is {}x{} when upright, but was labelled at {}x{}", path, frame->width,
                   frame->height, image.size->width, image.size->height);
    }
    scorer.add(*frame, image);
  }
  Summary summary = run.finish();
  if (later_pages > 0) {
    log::warning("labels are of a file's first page, so {} later page(s) are left out",
                 later_pages);
  }
  if (scorer.images() < truth.images.size()) {
    throw SourceError("{} of the labelled images could not be read",
                      truth.images.size() - scorer.images());
  }
  return summary;
}

Evaluation with_speed(Evaluation evaluation, const Summary& summary) {
  const StageSummary& work = summary.stages.front();
  evaluation.device = summary.device;
  evaluation.model_ms = 1000 * work.device_seconds / static_cast<double>(work.items);
  evaluation.images_per_second = summary.fps;
  return evaluation;
}

}  // namespace

StageConfig evaluation_stage(std::string model) {
  return {.model = std::move(model),
          .score = kEvaluationScore,
          .iou = kEvaluationIou,
          .max_objects = kMaxObjectsOfTask};
}

Evaluation evaluate(const StageConfig& given, const EvaluationOptions& options) {
  check_values(given);
  const std::vector<MediaSource> sources = find_sources(options.images);
  if (sources.size() > 1 || sources.front().kind == MediaSource::Kind::kVideo) {
    throw ConfigError("labels are for images, but {} is a video", sources.back().name);
  }
  const std::vector<std::string>& paths = sources.front().files;
  if (!options.predictions.empty()) {
    check_predictions_path(given, options, paths);
  }
  StageConfig stage;
  LoadedModel loaded;
  std::tie(stage, loaded) = load_for_evaluation(with_phrases(given, options, paths));
  const ModelTraits& model = loaded.traits;
  const bool gives_maps = model.task.gives_shares || model.task.gives_depth;
  if (!model.task.detects && !gives_maps) {
    throw ConfigError("eval is for detectors and maps, and {} has the format {}", stage.model,
                      model.format);
  }
  if (gives_maps && !options.predictions.empty()) {
    throw ConfigError("predictions are objects; to keep maps, run with --out 'maps/{{file}}.npy'");
  }
  const GroundTruth truth = read_any_truth(options, paths, model);
  if (!truth.remark.empty()) {
    log::info("{}", truth.remark);
  }
  const std::vector<std::optional<int>> categories = pair_classes(model.labels, truth);
  if (gives_maps) {
    MapScorer scorer(truth, categories, model, stage);
    const Summary summary = score_images(stage, loaded, sources, options, truth, scorer);
    return with_speed(scorer.evaluate(), summary);
  }
  const std::map<int, std::int64_t> counts = count_objects(truth, stage, model.labels, categories);
  Scorer scorer(truth, categories, model.task, /*keeps_results=*/!options.predictions.empty());
  const Summary summary = score_images(stage, loaded, sources, options, truth, scorer);
  if (!options.predictions.empty()) {
    write_file_atomically(options.predictions, scorer.coco_results(), Durability::kOnDisk);
  }
  return with_speed(scorer.evaluate(counts), summary);
}

}  // namespace framejet
