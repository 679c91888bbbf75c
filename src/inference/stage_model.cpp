#include "inference/stage_model.hpp"

#include "core/log.hpp"
#include "framejet/error.hpp"
#include "inference/describe_model.hpp"
#include "inference/device_models.hpp"

namespace framejet {
namespace {

DetectionPlan plan_for_model(const Model& model, const StageConfig& stage) {
  try {
    return plan_detection(describe_model(model), stage);
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", model.name, error.what());
  } catch (const ModelError& error) {
    throw ModelError("{}: {}", model.name, error.what());
  }
}

}  // namespace

LoadedModel load_stage_model(const StageConfig& stage) {
  Model model = open_model(stage.model, stage.engine, stage.preprocess.size);
  // A model that follows a target takes two pictures: it branches off here, before the plan.
  DetectionPlan plan = plan_for_model(model, stage);
  log::debug("{}: format {}, {} classes, input {}", model.name, plan.format, plan.labels.size(),
             to_string(plan.port.type));
  ModelTraits traits{.format = plan.format,
                     .input = plan.port.size,
                     .fit = plan.preprocessing.fit,
                     .labels = plan.labels};
  return {std::move(traits), [model = std::move(model),
                              plan = std::move(plan)](const ModelPlacement& placement) mutable {
            plan.rules.least_score = placement.least_score;
            if (placement.gpu == nullptr) {
              return make_cpu_model(std::move(model.graph), std::move(plan), model.options);
            }
            return make_cuda_model(placement, std::move(model.graph), std::move(plan),
                                   cuda_options(model, placement.default_batch));
          }};
}

}  // namespace framejet
