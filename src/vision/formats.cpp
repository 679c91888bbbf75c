#include "vision/formats.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/log.hpp"
#include "core/text.hpp"
#include "core/words.hpp"
#include "framejet/error.hpp"
#include "vision/format_table.hpp"
#include "vision/labels.hpp"
#include "vision/python_names.hpp"

namespace framejet {
namespace {

std::string list_alternatives(std::span<const Format> formats) {
  std::string text;
  for (const Format& format : formats) {
    text += text.empty() ? "" : (&format == &formats.back() ? " or " : ", ");
    text += format.name;
  }
  return text;
}

int picture_input(const ModelDescription& model) {
  const auto is_picture = [&](const TensorInfo& input) {
    return model.inputs.size() == 1 || input.type.shape.size() == 4;
  };
  if (std::ranges::count_if(model.inputs, is_picture) != 1) {
    throw ModelError("expected one picture among its inputs, found {}", list_ports(model.inputs));
  }
  return static_cast<int>(std::ranges::find_if(model.inputs, is_picture) - model.inputs.begin());
}

ImagePort only_image_port(const ModelDescription& model, const PreprocessOptions& options) {
  ImagePort port = image_port(model.inputs[picture_input(model)].type);
  if (options.size && *options.size != port.size) {
    throw ConfigError("preprocess.size is {} wide and {} high, but the model takes {} by {}",
                      options.size->width, options.size->height, port.size.width, port.size.height);
  }
  return port;
}

std::map<int, Tensor> further_inputs(const Format& format, const FormatEvidence& evidence) {
  std::map<int, Tensor> values;
  for (int i = 0; i < std::ssize(evidence.model.inputs); ++i) {
    if (i == picture_input(evidence.model)) {
      continue;
    }
    const TensorInfo& input = evidence.model.inputs[i];
    const auto value = format.feed != nullptr ? format.feed(input, evidence.input) : std::nullopt;
    if (!value) {
      throw ModelError("the format {} has no value for the input {}", format.name,
                       list_ports({&input, 1}));
    }
    values.emplace(i, value->cast(input.type.element));
  }
  return values;
}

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

void require_plain_detector(const FormatEvidence& evidence) {
  const std::string_view task =
      evidence.metadata("kpt_shape").empty() ? evidence.metadata("task") : "pose";
  for (const std::string_view other : {"pose", "segment", "obb", "classify"}) {
    if (task == other) {
      throw ModelError("its task is '{}', with the outputs {}; only 'detect' models can be decoded",
                       task, list_ports(evidence.model.outputs));
    }
  }
}

const Format& format_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Format& format : all_formats()) {
    names.push_back(format.name);
  }
  return all_formats()[choose_word("format", name, names)];
}

const Format& settle_format(const FormatEvidence& evidence) {
  const auto stated = std::ranges::find(all_formats(), evidence.metadata("format"), &Format::name);
  if (stated != all_formats().end()) {
    return *stated;
  }
  std::vector<Format> fitting;
  std::vector<const Format*> certain;
  for (const Format& format : all_formats()) {
    if (const std::optional<boxes::Head> head = format.read_head(evidence)) {
      fitting.push_back(format);
      if (format.is_certain(evidence, *head)) {
        certain.push_back(&format);
      }
    }
  }
  if (certain.size() == 1) {
    return *certain[0];
  }
  const std::string outputs = list_ports(evidence.model.outputs);
  if (fitting.empty()) {
    throw ModelError("its outputs, {}, are not those of {}", outputs,
                     list_alternatives(all_formats()));
  }
  throw ConfigError(
      "neither its metadata nor its outputs, {}, settle its format: if it detects plain boxes, set "
      "the format to {}",
      outputs, list_alternatives(fitting));
}

boxes::Head head_of(const Format& format, const FormatEvidence& evidence) {
  const std::optional<boxes::Head> head = format.read_head(evidence);
  const int named = evidence.model_names;
  if (!head || head->classes < 1 || (named > 0 && named != head->classes)) {
    throw ModelError("the format {} expects {}{}, found {}", format.name, format.outputs,
                     named > 0 ? fmt::format(" for the {} classes in its metadata", named) : "",
                     list_ports(evidence.model.outputs));
  }
  if (head->classes > kMaxClasses) {
    throw ModelError("it has {} classes; the limit is {}", head->classes, kMaxClasses);
  }
  return *head;
}

/// Leaves `numbers` as they are if the metadata has no such key.
void read_stated(const FormatEvidence& evidence, const std::string& key, std::span<float> numbers) {
  std::istringstream text{std::string(evidence.metadata(key))};
  if (text.view().empty()) {
    return;
  }
  text.imbue(std::locale::classic());
  for (float& number : numbers) {
    if (!(text >> number)) {
      throw ModelError("'{}' in its metadata must be {} numbers", key, numbers.size());
    }
  }
}

/// The format's preprocessing, under what model/companions.hpp has found.
Preprocessing usual_preprocessing(const Format& format, const FormatEvidence& evidence,
                                  const boxes::Head& head) {
  Preprocessing usual = format.preprocessing(evidence, head);
  if (format.has_companions) {
    read_stated(evidence, "preprocess.scale", {&usual.scale, 1});
    read_stated(evidence, "preprocess.mean", usual.mean);
    read_stated(evidence, "preprocess.std", usual.std);
    read_stated(evidence, "preprocess.pad", {&usual.pad, 1});
    usual.fit = evidence.metadata("preprocess.fit") == "top-left" ? Fit::kTopLeft : usual.fit;
  }
  return usual;
}

}  // namespace

std::string list_ports(std::span<const TensorInfo> ports) {
  std::string text;
  for (const TensorInfo& port : ports) {
    text += fmt::format("{}'{}' of {}", text.empty() ? "" : ", ", port.name,
                        to_string(port.type.shape));
  }
  return text.empty() ? "none" : text;
}

Preprocessing preprocessing_for(Preprocessing usual, const ImagePort& port,
                                const PreprocessOptions& options) {
  if (port.type.element == DataType::kUint8) {  // Such a model normalises by itself.
    usual = {.color = usual.color, .fit = usual.fit, .pad = usual.pad};
  }
  const Preprocessing chosen{
      options.color.value_or(usual.color), options.fit.value_or(usual.fit),
      options.pad.value_or(usual.pad),     options.scale.value_or(usual.scale),
      options.mean.value_or(usual.mean),   options.std.value_or(usual.std)};
  const sampling::Levels levels = make_sampling_levels(chosen);
  for (int channel = 0; channel < 3; ++channel) {
    if (!std::isfinite(sampling::normalised(levels, channel, levels.pad))) {
      throw ConfigError("preprocess needs finite numbers, and a std that is not 0");
    }
  }
  return chosen;
}

DetectionPlan plan_detection(const ModelDescription& model, const StageConfig& stage) {
  const ImagePort port = only_image_port(model, stage.preprocess);
  const std::vector<std::string> own = names_in_metadata(model, "names");
  const std::vector<std::string> configured = names_in_metadata(model, "id2label");
  std::vector<std::string> names = stage.labels.empty() ? own : read_labels(stage.labels);
  const FormatEvidence evidence{model, port.size, static_cast<int>(own.size()),
                                static_cast<int>(own.empty() ? names.size() : own.size()),
                                static_cast<int>(configured.size())};
  require_plain_detector(evidence);
  const Format& format =
      stage.format.empty() ? settle_format(evidence) : format_named(stage.format);
  const boxes::Head head = head_of(format, evidence);

  if (names.empty() && format.has_companions) {
    names = configured;
  }
  const bool gives_numbers = head.scoring == boxes::Scoring::kScoreAndClass ||
                             head.scoring == boxes::Scoring::kScoreAndLabel;
  const bool count_is_known = !gives_numbers || !own.empty() || model.ranked_classes > 0;
  if (count_is_known && !names.empty() && std::ssize(names) != head.classes) {
    throw ConfigError("{} has {} names, but as {} the model has {} classes",
                      stage.labels.empty() ? "config.json" : stage.labels, names.size(),
                      format.name, head.classes);
  }
  const std::vector<std::string> labels = complete_labels(names, head.classes);
  return {
      .format = format.name,
      .port = port,
      .picture_input = picture_input(model),
      .fixed_inputs = further_inputs(format, evidence),
      .preprocessing =
          preprocessing_for(usual_preprocessing(format, evidence, head), port, stage.preprocess),
      .rules = {.head = head,
                .wanted = wanted_classes(labels, stage.classes),
                .least_score = stage.score,
                .iou = head.has_duplicates ? stage.iou : 1,
                .max_objects = std::clamp(stage.max_objects, 0, boxes::kMaxCandidates)},
      .labels = labels,
  };
}

std::string_view recognise_format(const ModelDescription& model) {
  return plan_detection(model, {}).format;
}

}  // namespace framejet
