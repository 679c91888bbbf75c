#include "tasks/labels/class_names.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text/text_file.hpp"
#include "framejet/error.hpp"
#include "model/python_names.hpp"
#include "tasks/labels/labels.hpp"

namespace framejet {

std::vector<std::string> names_in_metadata(const ModelDescription& model, const std::string& key) {
  const auto entry = model.metadata.find(key);
  if (entry == model.metadata.end()) {
    return {};
  }
  try {
    if (auto names = parse_python_names(decode_text(entry->second))) {
      return *std::move(names);
    }
  } catch (const Error&) {  // Not text: reported below.
  }
  log::warning("ignoring '{}' in the model's metadata: it is no UTF-8 dictionary or list", key);
  return {};
}

int count_classes(const Decoding& decoding) {
  if (const auto* rules = std::get_if<BoxRules>(&decoding)) {
    return rules->head.classes;
  }
  const auto* rules = std::get_if<PeakRules>(&decoding);
  if (rules != nullptr && rules->meaning == PeakRules::Meaning::kYesOrNo) {
    return 2;
  }
  return rules != nullptr && rules->meaning == PeakRules::Meaning::kClass ? rules->head.length : 0;
}

void take_label_file(const LabelFile& file, const std::string& path, int classes,
                     bool count_is_known, StagePlan& plan) {
  std::vector<std::string> names =
      with_coco_gaps(file.names_for(count_is_known ? classes : 0), classes);
  const int entries = static_cast<int>(names.size());
  if (count_is_known && entries != classes && !file.covers(classes)) {
    const std::string counts = fmt::format(
        "{} has {} names{}, but as {} the model has {} classes", path, file.count(),
        entries > file.count() ? fmt::format(" for the classes up to {}", entries - 1) : "",
        plan.format, classes);
    if (entries > classes) {
      throw ConfigError("{}", counts);
    }
    // Lists for VOC, COCO and ImageNet go round with and without a first class for the background.
    constexpr int kVocClasses = 20;
    if (entries + 1 == classes && entries >= kVocClasses) {
      throw ConfigError(
          "{}: add a first line if class 0 is the background, and else the missing name", counts);
    }
    plan.warnings.push_back(counts + "; the others keep their numbers");
  } else if (!count_is_known && file.has_blank_lines()) {
    plan.warnings.push_back(fmt::format("each blank line in {} counts as an unused class", path));
  } else if (!count_is_known && file.counts_from_one()) {
    plan.warnings.push_back(
        fmt::format("{} starts at 1, so class 0 has no name: does the model count from 0?", path));
  }
  plan.labels = complete_labels(std::move(names), classes);
}

void admit_unnamed_classes(const ModelDescription& model, const StageConfig& stage,
                           StagePlan& plan) {
  auto* rules = std::get_if<BoxRules>(&plan.decoding);
  if (rules == nullptr || model.ranked_classes > 0 ||
      (rules->head.scoring != boxes::Scoring::kScoreAndClass &&
       rules->head.scoring != boxes::Scoring::kScoreAndLabel)) {
    return;
  }
  const int classes = rules->head.classes = std::max(rules->head.classes, kClassesIfUnknown);
  rules->wanted.resize(classes, stage.classes.empty() ? 1 : 0);
  plan.labels = complete_labels(std::move(plan.labels), classes);
}

}  // namespace framejet
