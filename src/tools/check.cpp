#include <algorithm>

#include "base/log.hpp"
#include "config/validation.hpp"
#include "engine/stacking.hpp"
#include "framejet/error.hpp"
#include "model/model_file.hpp"
#include "tasks/load_model.hpp"
#include "tools/compare_layers.hpp"
#include "tools/model_inputs.hpp"

namespace framejet {
namespace {

Model open_for_check(const StageConfig& stage, const NamedTensors& inputs) {
  if (inputs.empty()) {
    return open_stage_model(stage);
  }
  return ModelFile(stage.model, stage.engine).fit_to(shapes_of(inputs));
}

std::vector<Item> inputs_for(const Model& model, const StageConfig& stage,
                             const CheckOptions& options) {
  if (!options.inputs.empty()) {
    return split_items(declared_ports(model.graph, model.graph.inputs), options.inputs);
  }
  if (!options.source.empty()) {
    return inputs_from_frames(model, stage, options.source, options.frames);
  }
  log::warning("checking on noise, which may drift where real frames do not: name a source");
  return {random_item(model.graph)};
}

double usual_tolerance(Precision precision) {
  return precision == Precision::kInt8 ? 0.5 : (precision == Precision::kFp32 ? 1e-4 : 3e-2);
}

void check_options(const CheckOptions& options) {
  constexpr int kMaxFrames = 1000;
  if (options.frames < 1 || options.frames > kMaxFrames) {
    throw ConfigError("a check takes 1 to {} frames, not {}", kMaxFrames, options.frames);
  }
  if (!(options.tolerance.value_or(1) > 0)) {
    throw ConfigError("the tolerance must be above 0, not {}", *options.tolerance);
  }
  if (!options.source.empty() && !options.inputs.empty()) {
    throw ConfigError("a check takes a source or tensors, not both");
  }
}

}  // namespace

Check check(const StageConfig& stage, const CheckOptions& options) {
  check_values(stage);
  check_options(options);
  Model model = open_for_check(stage, options.inputs);
  const std::vector<Item> items = inputs_for(model, stage, options);
  const std::shared_ptr<cuda::Gpu> gpu = select_gpu(stage.engine.device, {stage.model});

  CudaOptions engine = cuda_options(model, 1);
  engine.precision = model.options.precision.value_or(gpu ? Precision::kFp16 : Precision::kFp32);
  const Plan plan =
      gpu ? tuned_plan(gpu, model.graph, engine) : make_plan(model.graph, plan_options(engine));
  const bool is_simulated = engine.precision != Precision::kFp32 ||
                            !engine.layer_precisions.empty() ||
                            stage.engine.device.kind == Device::Kind::kReference;
  Check result{gpu ? gpu->info().name : (is_simulated ? "a simulated GPU" : "cpu"),
               engine.precision, static_cast<int>(items.size()),
               options.tolerance.value_or(usual_tolerance(engine.precision))};
  const std::unique_ptr<Tracer> tracer =
      gpu ? make_cuda_tracer(gpu, std::move(model.graph), engine, plan)
          : (is_simulated ? make_simulating_tracer(plan) : make_cpu_tracer(plan));
  result.layers = compare_layers(plan, *tracer, items);

  const auto drifts = [&](const Check::Layer& layer) { return layer.error > result.tolerance; };
  if (const auto first = std::ranges::find_if(result.layers, drifts);
      first != result.layers.end()) {
    result.first_drift = static_cast<int>(first - result.layers.begin());
  }
  return result;
}

}  // namespace framejet
