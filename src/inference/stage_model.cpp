#include "inference/stage_model.hpp"

#include "core/log.hpp"
#include "framejet/error.hpp"
#include "inference/describe_model.hpp"
#include "inference/device_models.hpp"
#include "inference/follower.hpp"

namespace framejet {
namespace {

template <typename MakePlan>
auto plan_for_model(MakePlan make_plan, const Model& model, const StageConfig& stage) {
  try {
    return make_plan(describe_model(model), stage);
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", model.name, error.what());
  } catch (const ModelError& error) {
    throw ModelError("{}: {}", model.name, error.what());
  }
}

}  // namespace

LoadedModel load_stage_model(const StageConfig& stage) {
  Model model = open_model(stage.model, stage.engine, stage.preprocess.size);
  if (is_follower(describe_model(model), stage)) {
    const FollowPlan plan = plan_for_model(plan_following, model, stage);
    return load_follower(std::move(model), plan);
  }
  DetectionPlan plan = plan_for_model(plan_detection, model, stage);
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
