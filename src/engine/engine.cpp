#include "framejet/engine.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "engine/cuda_engine.hpp"
#include "engine/stacking.hpp"
#include "framejet/error.hpp"
#include "model/model.hpp"

namespace framejet {
namespace {

/// Larger batches gain little, and take longer to tune.
constexpr std::int64_t kMaxChosenBatch = 32;

std::vector<TensorInfo> declared_ports(const Graph& graph, std::span<const Port> ports) {
  std::vector<TensorInfo> infos;
  for (const Port& port : ports) {
    if (!port.is_count) {
      infos.push_back({port.name, {port.declared, graph.shape(port.value)}});
    }
  }
  return infos;
}

/// Room for the items that the examples stack.
int batch_for_examples(std::span<const TensorInfo> inputs, const NamedTensors& examples) {
  std::int64_t batch = 1;
  for (const TensorInfo& input : inputs) {
    const auto example = examples.find(input.name);
    if (example != examples.end() && !input.type.shape.empty() &&
        !example->second.shape().empty()) {
      batch = std::max(batch, example->second.shape()[0] / input.type.shape[0]);
    }
  }
  return static_cast<int>(std::min(batch, kMaxChosenBatch));
}

}  // namespace

struct Engine::State {
  std::string model;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<Port> output_ports;
  Device device;
  std::unique_ptr<Backend> backend;
};

Engine::Engine(const std::string& model, const EngineOptions& options)
    : Engine(model, options, {}) {}

Engine::Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples)
    : state_(std::make_unique<State>()) {
  check_values(options);
  ShapeRequest request{options.shapes};
  for (const auto& example : examples) {
    request.fed_shapes[example.first] = example.second.shape();
  }
  Model loaded = load_model(model, request, options.plugins);
  loaded.options = options;
  Graph& graph = loaded.graph;
  State& state = *state_;
  state = {model, declared_ports(graph, graph.inputs), declared_ports(graph, graph.outputs),
           graph.outputs};

  if (std::shared_ptr<cuda::Gpu> gpu = select_gpu(options.device)) {
    const int batch = batch_for_examples(state.inputs, examples);
    state.device = {Device::Kind::kCuda, gpu->index()};
    state.backend =
        make_cuda_backend(std::move(gpu), std::move(graph), cuda_options(loaded, batch));
    return;
  }
  if (options.precision.value_or(Precision::kFp32) != Precision::kFp32) {
    log::warning("{} needs a GPU: the CPU computes in fp32", to_string(*options.precision));
  }
  const bool is_reference = options.device.kind == Device::Kind::kReference;
  state.device = {is_reference ? Device::Kind::kReference : Device::Kind::kCpu};
  const CpuGoal goal = options.batch.value_or(1) > 1 ? CpuGoal::kThroughput : CpuGoal::kLatency;
  state.backend =
      is_reference ? make_reference_backend(std::move(graph)) : make_cpu_backend(graph, goal);
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

const std::vector<TensorInfo>& Engine::inputs() const { return state_->inputs; }

const std::vector<TensorInfo>& Engine::outputs() const { return state_->outputs; }

Device Engine::device() const { return state_->device; }

std::vector<Tensor> Engine::run(const NamedTensors& inputs) {
  try {
    std::vector<Item> items = state_->backend->run(split_items(state_->inputs, inputs));
    for (Item& item : items) {
      item = visible_outputs(state_->output_ports, std::move(item));
    }
    return stack_items(state_->outputs, items);
  } catch (const ModelError& error) {
    throw ModelError("{}: {}", state_->model, error.what());
  }
}

}  // namespace framejet
