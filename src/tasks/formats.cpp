#include "tasks/formats.hpp"

#include <algorithm>
#include <cmath>

#include "base/text/choices.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"
#include "model/python_names.hpp"
#include "tasks/detect/box_heads.hpp"
#include "tasks/format_table.hpp"
#include "tasks/labels/class_names.hpp"
#include "tasks/labels/labels.hpp"
#include "tasks/preprocessing_plan.hpp"
#include "tasks/sot/follow_plan.hpp"

namespace framejet {
namespace {

constexpr std::string_view kRawFormat = "raw";

std::vector<std::string_view> names_of(std::span<const Format> formats) {
  std::vector<std::string_view> names(formats.size());
  std::ranges::transform(formats, names.begin(), &Format::name);
  return names;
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

void refuse_other_tasks(const FormatEvidence& evidence) {
  if (evidence.model.has_varying_outputs) {
    throw ModelError(
        "the lengths of its outputs, up to {}, depend on the picture; only the format raw can read "
        "those",
        list_ports(evidence.model.outputs));
  }
  const std::string_view task = evidence.metadata("task");
  if (task == "segment" || task == "obb" || task == "depth" || task == "semantic") {
    throw ModelError("its task is '{}', with the outputs {}; only the format raw can read those",
                     task, list_ports(evidence.model.outputs));
  }
}

const Format& format_named(std::string_view name) {
  std::vector<std::string_view> names = names_of(all_formats());
  names.push_back(kFollowFormat);  // For the message alone: such a stage never comes here.
  const std::size_t chosen = choose_word("format", name, names);
  if (chosen == all_formats().size()) {
    throw ConfigError("the format {} takes two pictures, which frames alone cannot give", name);
  }
  return all_formats()[chosen];
}

struct FormatSearch {
  std::vector<Format> fitting;
  const Format* certain = nullptr;  ///< If exactly one is.
};

FormatSearch try_every_format(const FormatEvidence& evidence) {
  FormatSearch search;
  int certain = 0;
  for (const Format& format : all_formats()) {
    if (const std::optional<FormatMatch> match = format.read(evidence)) {
      search.fitting.push_back(format);
      if (match->is_certain) {
        search.certain = ++certain == 1 ? &format : nullptr;
      }
    }
  }
  return search;
}

const Format& search_formats(const FormatEvidence& evidence) {
  const auto [fitting, certain] = try_every_format(evidence);
  if (certain != nullptr) {
    return *certain;
  }
  const std::string outputs = list_ports(evidence.model.outputs);
  if (fitting.empty()) {
    throw ModelError(
        "its outputs, {}, are not those of any format that is built in; the format raw takes your "
        "own decoder",
        outputs);
  }
  throw ConfigError(
      "neither its metadata nor its outputs, {}, settle its format: set the format to {}", outputs,
      list_choices(names_of(fitting)));
}

const Format& settle_format(const FormatEvidence& evidence) {
  const StageConfig& stage = evidence.stage;
  const bool has_decoder = !std::holds_alternative<std::monostate>(stage.decoder);
  if (has_decoder && !stage.format.empty() && stage.format != kRawFormat) {
    throw ConfigError("it has a decoder of its own, so its format must be raw, not {}",
                      stage.format);
  }
  if (has_decoder || stage.format == kRawFormat) {
    return format_named(kRawFormat);
  }
  refuse_other_tasks(evidence);
  if (!stage.format.empty()) {
    return format_named(stage.format);
  }
  const auto stated = std::ranges::find(all_formats(), evidence.metadata("format"), &Format::name);
  return stated != all_formats().end() ? *stated : search_formats(evidence);
}

FormatMatch read_as(const Format& format, FormatEvidence evidence) {
  evidence.is_named = true;
  const std::optional<FormatMatch> match = format.read(evidence);
  const int classes = match ? count_classes(match->decoding) : 0;
  // A labels file replaces the metadata's names, which may be left over from an earlier training.
  const int named = evidence.stage.labels.empty() ? evidence.model_names : 0;
  if (!match) {
    evidence.is_named = false;
    const Format* other = try_every_format(evidence).certain;
    throw ModelError("the format {} expects {}, found {}{}", format.name, format.outputs,
                     list_ports(evidence.model.outputs),
                     other != nullptr ? fmt::format(": set the format to {}", other->name) : "");
  }
  if (named > 0 && classes > 0 && named != classes) {
    throw ModelError(
        "the format {} expects {} for the {} classes in its metadata, found {}; if those names are "
        "out of date, give labels",
        format.name, format.outputs, named, list_ports(evidence.model.outputs));
  }
  if (classes > kMaxClasses) {
    throw ModelError("it has {} classes; the limit is {}", classes, kMaxClasses);
  }
  return *match;
}

/// A model whose format is settled.
struct SettledModel {
  InputPlan inputs;
  FormatMatch match;
  LabelFile label_file;
  std::vector<std::string> names;  ///< Of its classes, as far as the model or its files give them.
};

SettledModel settle_model(const ModelDescription& model, const StageConfig& stage) {
  const ImagePort port = only_image_port(model, stage.preprocess);
  const std::vector<std::string> own = names_in_metadata(model, "names");
  const std::vector<std::string> configured = names_in_metadata(model, "id2label");
  const std::string text = stage.labels.empty() ? "" : read_labels_text(stage.labels);
  const LabelFile file(text);
  const FormatEvidence evidence{model,
                                stage,
                                text,
                                file,
                                port.size,
                                static_cast<int>(own.size()),
                                text.empty() ? static_cast<int>(own.size()) : file.count(),
                                static_cast<int>(configured.size())};
  const Format& format = settle_format(evidence);
  const FormatMatch match = read_as(format, evidence);
  InputPlan inputs{.format = format.name,
                   .port = port,
                   .picture_input = picture_input(model),
                   .fixed_inputs = further_inputs(format, evidence),
                   .margin = match.margin};
  plan_preprocessing(match, evidence, inputs);
  const std::vector<std::string>& others = match.uses_hf_settings ? configured : match.usual_names;
  return {std::move(inputs), match, file, own.empty() ? others : own};
}

void label_classes(const SettledModel& settled, const StageConfig& stage, StagePlan& plan) {
  const int named = static_cast<int>(settled.names.size());
  int classes = count_classes(plan.decoding);
  bool count_is_known = classes != kClassesIfUnknown;
  if (const auto* raw = std::get_if<RawRules>(&plan.decoding);
      raw != nullptr && std::holds_alternative<ObjectDecoder>(raw->decoder)) {
    const int given =
        stage.labels.empty() ? named : static_cast<int>(settled.label_file.names_for(0).size());
    classes = given > 0 ? given : kClassesIfUnknown;
    count_is_known = false;
  }
  if (classes > 0 && !stage.labels.empty()) {
    take_label_file(settled.label_file, stage.labels, classes, count_is_known, plan);
    return;
  }
  if (classes > 0 && count_is_known && named > 0 && named != classes) {
    throw ConfigError("config.json has {} names, but as {} the model has {} classes", named,
                      plan.format, classes);
  }
  plan.labels = complete_labels(settled.names, classes);
}

void take_settings(BoxRules& rules, const StagePlan& plan, const StageConfig& stage) {
  rules.wanted = wanted_classes(plan.labels, stage.classes);
  rules.min_score = stage.score;
  rules.iou = rules.head.has_duplicates ? stage.iou : 1;
  rules.max_objects = std::clamp(stage.max_objects, 0, boxes::kMaxCandidates);
}

void take_settings(PeakRules& rules, const StagePlan& plan, const StageConfig& stage) {
  if (rules.labels.empty()) {
    rules.labels = plan.labels;
  }
  if (!stage.classes.empty()) {
    rules.wanted = wanted_classes(rules.labels, stage.classes);
    for (std::size_t i = 0; i < rules.labels.size(); ++i) {  // Text needs its blank or its pad.
      rules.wanted[i] |= rules.labels[i].empty() ? 1 : 0;
    }
  }
  rules.min_score = stage.score;
  rules.input = plan.port.size;
}

void take_settings(EmbeddingRules& /*rules*/, const StagePlan& /*plan*/,
                   const StageConfig& /*stage*/) {}

void take_settings(RawRules& rules, const StagePlan& plan, const StageConfig& stage) {
  rules.wanted = wanted_classes(plan.labels, stage.classes);
  rules.min_score = stage.score;
  rules.max_objects = std::max(stage.max_objects, 0);
}

}  // namespace

std::string list_ports(std::span<const TensorInfo> ports) {
  const auto describe = [](const TensorInfo& port) {
    return fmt::format("'{}' of {}", port.name, to_string(port.type.shape));
  };
  return ports.empty() ? "none" : join(ports, ", ", describe);
}

Preprocessing preprocessing_for(Preprocessing usual, const ImagePort& port,
                                const PreprocessOptions& options) {
  if (port.type.element == DataType::kUint8) {  // Such a model normalises by itself.
    usual = {.color = usual.color, .fit = usual.fit, .pad = usual.pad};
  }
  const Preprocessing chosen{
      options.color.value_or(usual.color), options.fit ? Fitting(*options.fit) : usual.fit,
      options.pad.value_or(usual.pad),     options.scale.value_or(usual.scale),
      options.mean.value_or(usual.mean),   options.std.value_or(usual.std)};
  const sampling::Normalization normalization = make_normalization(chosen);
  for (int channel = 0; channel < 3; ++channel) {
    if (!std::isfinite(sampling::normalised(normalization, channel, normalization.pad))) {
      throw ConfigError("preprocess needs finite numbers, and a std that is not 0");
    }
  }
  return chosen;
}

StagePlan plan_stage(const ModelDescription& model, const StageConfig& stage) {
  const SettledModel settled = settle_model(model, stage);
  if (!settled.match.refusal.empty()) {
    throw ConfigError("{}", settled.match.refusal);
  }
  StagePlan plan{settled.inputs, settled.match.decoding};
  if (const auto* rules = std::get_if<BoxRules>(&plan.decoding)) {
    refuse_rounded_scores(model, rules->head);
  }
  label_classes(settled, stage, plan);
  if (std::string guesses = describe_guesses(plan); !guesses.empty()) {
    plan.warnings.push_back(std::move(guesses));
  }
  const auto* peaks = std::get_if<PeakRules>(&plan.decoding);
  if (!stage.classes.empty() && plan.labels.empty() &&
      (peaks == nullptr || peaks->labels.empty())) {
    throw ConfigError(
        "as {} it gives no classes to choose from: `where` chooses the objects that it runs on",
        plan.format);
  }
  std::visit([&](auto& rules) { take_settings(rules, plan, stage); }, plan.decoding);
  return plan;
}

InputPlan plan_inputs(const ModelDescription& model, const StageConfig& stage) {
  return settle_model(model, stage).inputs;
}

}  // namespace framejet
