#include "inference/stage_model.hpp"

#include "base/log.hpp"
#include "framejet/error.hpp"
#include "inference/describe_model.hpp"
#include "inference/device_models.hpp"
#include "inference/follower.hpp"
#include "inference/open_model.hpp"
#include "inference/output_check.hpp"
#include "tasks/labels/class_names.hpp"

namespace framejet {
namespace {

template <typename MakePlan>
auto plan_for_model(MakePlan make_plan, const Model& model, const ModelDescription& description,
                    const StageConfig& stage) {
  try {
    return make_plan(description, stage);
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", model.name, error.what());
  } catch (const ModelError& error) {
    throw ModelError("{}: {}", model.name, error.what());
  }
}

ModelTraits::Kind kind_of(PeakRules::Meaning meaning) {
  switch (meaning) {
    case PeakRules::Meaning::kCtc:
    case PeakRules::Meaning::kSlots:
      return ModelTraits::Kind::kReadsText;
    case PeakRules::Meaning::kKeypoints:
      return ModelTraits::Kind::kFindsPose;
    case PeakRules::Meaning::kClass:
    case PeakRules::Meaning::kYesOrNo:
      break;
  }
  return ModelTraits::Kind::kClassifies;
}

ModelTraits traits_of(const StagePlan& plan) {
  ModelTraits traits{.format = plan.format,
                     .input = plan.port.size,
                     .fit = plan.preprocessing.fit,
                     .margin = plan.margin,
                     .labels = plan.labels};
  if (const auto* boxes = std::get_if<BoxRules>(&plan.decoding)) {
    traits.keypoints = boxes->head.keypoints.count;
  } else if (const auto* peaks = std::get_if<PeakRules>(&plan.decoding)) {
    traits.kind = kind_of(peaks->meaning);
    traits.reads_one_row = peaks->meaning == PeakRules::Meaning::kCtc;
  } else if (std::holds_alternative<EmbeddingRules>(plan.decoding)) {
    traits.kind = ModelTraits::Kind::kEmbeds;
  } else if (std::holds_alternative<AttributeDecoder>(std::get<RawRules>(plan.decoding).decoder)) {
    traits.kind = ModelTraits::Kind::kDescribes;
  }
  return traits;
}

void keep_objects_from(float min_score, Decoding& decoding) {
  if (auto* boxes = std::get_if<BoxRules>(&decoding)) {
    boxes->min_score = min_score;
  } else if (auto* raw = std::get_if<RawRules>(&decoding)) {
    raw->min_score = min_score;
  }
}

}  // namespace

LoadedModel load_stage_model(const StageConfig& stage) {
  Model model = open_stage_model(stage);
  const ModelDescription description = describe_model(model);
  if (is_follower(description, stage)) {
    const SotPlan plan = plan_for_model(plan_sot, model, description, stage);
    return load_follower(std::move(model), plan);
  }
  StagePlan plan = plan_for_model(plan_stage, model, description, stage);
  log::debug("{}: format {}, {} classes, input {}", model.name, plan.format, plan.labels.size(),
             to_string(plan.port.type));
  admit_unnamed_classes(description, stage, plan);
  ModelTraits traits = traits_of(plan);
  return {std::move(traits), [model = std::move(model),
                              plan = std::move(plan)](const ModelPlacement& placement) mutable {
            keep_objects_from(placement.min_score, plan.decoding);
            // Here and not on loading, which some commands do several times.
            for (const std::string& warning : plan.warnings) {
              log::warning("{}: {}", model.name, warning);
            }
            return with_output_check(
                placement.gpu == nullptr
                    ? make_cpu_model(std::move(model.graph), plan, model.options)
                    : make_cuda_model(placement, std::move(model.graph), plan,
                                      cuda_options(model, placement.default_batch)),
                model.name, plan);
          }};
}

}  // namespace framejet
