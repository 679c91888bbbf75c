#include "framejet/build.hpp"

#include <algorithm>
#include <filesystem>

#include "base/io/files.hpp"
#include "cuda/code_cache.hpp"
#include "cuda/machine_code.hpp"
#include "cuda/nvrtc.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "framejet/error.hpp"
#include "framejet/version.hpp"
#include "inference/describe_model.hpp"
#include "inference/gpu_clock.hpp"
#include "model/engine_file.hpp"
#include "model/model_file.hpp"
#include "model/shape_ranges.hpp"
#include "preprocess/gpu_sampler.hpp"
#include "sinks/files/file_guard.hpp"
#include "tasks/load_model.hpp"
#include "tasks/stage_plan.hpp"
#include "tasks/task_table.hpp"
#include "tracking/camera/optical_flow.hpp"

namespace framejet {
namespace {

/// The batch size that one video can fill. Larger ones take longer to tune, and need many sources.
constexpr int kUsualBuiltBatch = 8;

/// Fails early, since the build may take minutes.
void check_destination(const std::string& path, const Model& model) {
  namespace fs = std::filesystem;
  FileGuard guard;
  guard.protect(model.path, "the model");
  guard.check(path);
  prepare_plain_output(path, "model.fje");
  std::error_code error;
  if (!path.ends_with(".fje") && fs::exists(path, error) && !fs::is_empty(path, error) &&
      !find_build_target(path)) {
    throw ConfigError("the output {} would overwrite a file that is not named .fje", path);
  }
}

/// The model at its usual input shapes, and then at any different largest and smallest ones.
std::vector<Model> models_to_build(const ModelFile& file) {
  std::vector<InputShapes> sizes;
  std::vector<Model> models;
  for (const RangePoint point : {RangePoint::kUsual, RangePoint::kLargest, RangePoint::kSmallest}) {
    const InputShapes shapes = item_shapes(file.options(), point);
    if (std::ranges::count(sizes, shapes) == 0) {
      sizes.push_back(shapes);
      models.push_back(open_at_usual_size({}, [&](std::optional<Size> size) {
        return file.fix_shapes({shapes, size});
      }));
      models.back().prebuilt = nullptr;
    }
  }
  if (models.size() > 1 && !file.keeps_shapes_open()) {
    throw ConfigError("{}: an engine file from weights has one size, so only the batch can vary",
                      file.name());
  }
  return models;
}

/// Compiles the pre- and postprocessing kernels. They depend only on the network's input, so the
/// model's format need not be known until the run.
void compile_stage_kernels(const CudaEngine& engine, const Graph& graph, const cuda::Gpu& gpu) {
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const Port& input = graph.inputs[i];
    std::vector<cuda::Source> samplers;
    try {
      const ImagePort port = image_port({input.declared, graph.shape(input.value)});
      for (const Filter filter : {Filter::kBilinear, Filter::kBicubic}) {
        samplers.push_back(sampler_source(port, engine.inputs()[i].layout, filter));
      }
    } catch (const ModelError&) {  // This input is not an image.
      continue;
    }
    for (const cuda::Source& sampler : samplers) {
      machine_code(sampler, gpu);
    }
    machine_code(clock_source(), gpu);
    machine_code(optical_flow_source(), gpu);
    for (const Task* task : all_tasks()) {
      if (task->kernels != nullptr) {
        machine_code(task->kernels(), gpu);
      }
    }
  }
}

/// Builds the extra graph and kernels of a model that its task rewrites: a single-object tracker.
void compile_claimed_model(const Model& model, const std::shared_ptr<cuda::Gpu>& gpu,
                           const CudaOptions& options) {
  std::optional<StagePlan> plan;
  try {
    plan = plan_claimed_model(describe_model(model), {});
  } catch (const ModelError&) {  // The engine file is still usable for raw inference.
    return;
  }
  if (plan) {
    plan->build_for_gpu({gpu}, model.graph, *plan, options);
  }
}

/// The graph that a pipeline runs: for one picture, and with any decoding that its format appends.
Graph graph_in_pipeline(const Model& model) {
  Model single = for_one_picture(model);
  try {
    if (const auto rewrite = plan_inputs(describe_model(single), {}).rewrite_outputs) {
      rewrite(single.graph);
    }
  } catch (const Error&) {  // The run may name the format, and then compiles what it lacks.
  }
  return std::move(single.graph);
}

/// Options for an engine file of up to `largest_batch`, which plan as they will when it is opened.
CudaOptions build_options(const Model& model, int largest_batch, int usual_batch) {
  CudaOptions options = cuda_options(model, largest_batch);
  options.is_traced = true;  // For `check`.
  std::vector<int>& batches = options.batches;
  if (usual_batch < batches.back() && std::ranges::count(batches, usual_batch) == 0) {
    batches.insert(std::ranges::lower_bound(batches, usual_batch), usual_batch);
  }
  return options;
}

/// Builds each model with a pipeline's and with Engine's input and output layouts, to fill the
/// GPU's code cache. Returns the batch sizes, which all engines share.
std::vector<int> build_engines(const std::vector<Model>& models,
                               const std::shared_ptr<cuda::Gpu>& gpu) {
  const std::optional<BatchRange> range = batch_range(models[0].options);
  const int usual_batch = range ? range->usual : 1;
  CudaOptions options =
      build_options(models[0], range ? range->largest : kUsualBuiltBatch, usual_batch);
  for (std::size_t next = 0; next < 2 * models.size();) {
    options.native_ports = next % 2 == 0;
    const Model& model = models[next / 2];
    const Graph graph = options.native_ports ? graph_in_pipeline(model) : model.graph;
    const CudaEngine engine(gpu, graph, options);
    if (options.native_ports) {
      compile_stage_kernels(engine, graph, *gpu);
    }
    if (engine.batches() == options.batches) {
      ++next;
    } else {  // The batch had to shrink to fit in memory, so start again with the smaller one.
      options = build_options(models[0], engine.batches().back(), usual_batch);
      next = 0;
    }
  }
  for (const Model& model : models) {
    compile_claimed_model(model, gpu, options);
  }
  return options.batches;
}

}  // namespace

BuildSummary build_engine_file(const std::string& model, const std::string& path,
                               const EngineOptions& options) {
  EngineOptions tuned = options;
  if (tuned.tuning == Tuning::kAuto) {  // Tuning always pays here, and it is the default.
    tuned.tuning.reset();
  }
  const ModelFile source(model, tuned);
  const std::vector<Model> models = models_to_build(source);
  check_destination(path, models[0]);
  const std::string onnx = source.to_onnx(models[0]);
  const std::string calibration = source.calibration() ? serialize(*source.calibration()) : "";
  EngineFile file{.onnx = onnx, .options = models[0].options, .calibration = calibration};
  for (std::string& plugin : file.options.plugins) {
    plugin = std::filesystem::path(plugin).filename();
  }
  if (const std::shared_ptr<cuda::Gpu> gpu = select_gpu(options.device)) {
    file.target = {gpu->info().name, gpu->info().architecture,
                   cuda::compiler_info(gpu->info().architecture).major, std::string(version()),
                   build_engines(models, gpu)};
    file.entries = gpu->code_cache().kept();
  }

  const std::string bytes = serialize(file);
  if (std::ssize(bytes) > onnx::kMaxFileBytes) {
    throw ModelError("{}: with its kernels it is past the 2 GiB that an engine file can hold",
                     model);
  }
  write_file_atomically(path, bytes, Durability::kOnDisk);
  return {file.target.gpu, file.target.batches.empty() ? 0 : file.target.batches.back(),
          std::ssize(bytes)};
}

}  // namespace framejet
