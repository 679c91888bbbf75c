#include "tasks/load_model.hpp"

#include "base/log.hpp"
#include "model/model_file.hpp"
#include "tasks/labels/labels.hpp"
#include "tasks/stage_plan.hpp"
#include "tasks/task_table.hpp"

namespace framejet {
namespace {

StagePlan plan_named_model(const Model& model, const StageConfig& stage) {
  const ModelDescription description = describe_model(model);
  try {
    return plan_stage(description, stage);
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", model.name, error.what());
  } catch (const ModelError& error) {
    throw ModelError("{}: {}", model.name, error.what());
  }
}

/// Lets class ids with no name pass the filter, unless the stage lists its `classes`.
void admit_unnamed_classes(const StageConfig& stage, StagePlan& plan) {
  const int classes = std::max(static_cast<int>(plan.labels.size()), kClassesIfUnknown);
  plan.filter.wanted.resize(classes, stage.classes.empty() ? 1 : 0);
  plan.filter.labels = plan.labels = complete_labels(std::move(plan.labels), classes);
}

}  // namespace

Model open_at_usual_size(std::string_view format,
                         const std::function<Model(std::optional<Size>)>& open) try {
  return open(std::nullopt);
} catch (const ConfigError&) {
  for (const Format& known : all_formats()) {
    if (!known.default_size || (!format.empty() && format != known.name)) {
      continue;
    }
    try {
      Model model = open(known.default_size);
      if (!format.empty() || plan_inputs(describe_model(model), {}).format == known.name) {
        return model;
      }
    } catch (const Error&) {  // The first error is more useful.
    }
  }
  throw;
}

Model open_stage_model(const StageConfig& stage) {
  const ModelFile file(stage.model, stage.engine);
  const auto open = [&](std::optional<Size> size) { return open_model(file, stage.engine, size); };
  return stage.preprocess.size ? open(stage.preprocess.size)
                               : open_at_usual_size(stage.format, open);
}

LoadedModel make_stage_model(Model model, const StageConfig& stage) {
  StagePlan plan = plan_named_model(model, stage);
  log::debug("{}: format {}, {}", model.name, plan.format, plan.details);
  if (plan.may_exceed_classes) {
    admit_unnamed_classes(stage, plan);
  }
  auto build = [model = std::move(model), plan](const ModelPlacement& placement) mutable {
    if (plan.task.detects) {
      plan.filter.min_score = placement.min_score;
    }
    for (const std::string& warning : plan.warnings) {  // Warn only if the model is built.
      log::warning("{}: {}", model.name, warning);
    }
    std::unique_ptr<StageModel> built =
        placement.gpu == nullptr ? plan.build_for_cpu(std::move(model.graph), plan, model.options)
                                 : plan.build_for_gpu(placement, std::move(model.graph), plan,
                                                      cuda_options(model, placement.default_batch));
    return plan.task.with_check != nullptr
               ? plan.task.with_check(std::move(built), model.name, plan)
               : std::move(built);
  };
  return {static_cast<const ModelTraits&>(plan), std::move(build)};
}

LoadedModel load_stage_model(const StageConfig& stage) {
  return make_stage_model(open_stage_model(stage), stage);
}

}  // namespace framejet
