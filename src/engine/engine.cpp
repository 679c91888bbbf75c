#include "framejet/engine.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "base/log.hpp"
#include "base/tensor/layout.hpp"
#include "engine/cuda/output_pool.hpp"
#include "engine/cuda/strided_copy.hpp"
#include "engine/gpu_warm_up.hpp"
#include "engine/sized_engine.hpp"
#include "engine/stacking.hpp"
#include "framejet/error.hpp"
#include "framejet/network.hpp"
#include "model/model_file.hpp"
#include "model/shape_ranges.hpp"

namespace framejet {
namespace {

/// How many input sizes of a shape range stay built. Each has its own arena and weights.
constexpr std::size_t kMaxKeptSizes = 4;

void check_batching(const Batching& batching) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  constexpr Milliseconds kLongestWait = std::chrono::hours(1);
  if (batching.max_wait.count() < 0 || batching.max_wait > kLongestWait) {
    throw ConfigError("the longest wait for a batch is {} ms; it must be from 0 to {}",
                      Milliseconds(batching.max_wait).count(), kLongestWait.count());
  }
  if (batching.callers < 1) {
    throw ConfigError("a batch waits for {} callers; that must be at least 1", batching.callers);
  }
}

std::string describe_place(std::optional<int> gpu) {
  return gpu ? fmt::format("on cuda:{}", *gpu) : "in host memory";
}

void check_view(const std::string& name, const TensorView& view) {
  const std::int64_t size = element_count(view.type.shape);
  if (!view.strides.empty() && view.strides.size() != view.type.shape.size()) {
    throw ModelError("the input '{}' has {} strides; it must have none, or one for each of {} axes",
                     name, view.strides.size(), view.type.shape.size());
  }
  const int alignment = size_bytes(view.type.element);
  if (size > 0 &&
      (view.data == nullptr || reinterpret_cast<std::uintptr_t>(view.data) % alignment != 0)) {
    throw ModelError("the input '{}' is at {}; its address must be a multiple of {}, and not null",
                     name, view.data, alignment);
  }
}

Tensor copy_of(const TensorView& view) {
  const auto* base = static_cast<const std::byte*>(view.data);
  const auto& [element, shape] = view.type;
  if (!is_dense(view)) {
    return gather({element, shape, view.strides}, base);
  }
  const std::size_t bytes = element_count(shape) * size_bytes(element);
  return Tensor::from_bytes(view.type, {base, bytes});
}

}  // namespace

struct Engine::State {
  struct Size {
    InputShapes shapes;
    std::shared_ptr<SizedEngine> engine;
  };

  /// `open` makes the ModelFile. `location` is the model's path or name, and empty for a Network.
  template <typename Open>
  State(const std::string& location, const EngineOptions& given, const InputShapes& fed,
        const std::optional<Batching>& batching, Open open) {
    check_batching(batching.value_or(Batching{}));
    context.batching = batching;
    const GpuWarmUp warm_up(given.device);
    file = open();
    name = file->name();
    options = file->options();
    const InputShapes shapes = shapes_for(fed);
    Model model = file->fit_to(fed);
    warm_up.wait();
    choose_device(location, given);
    const std::shared_ptr<SizedEngine> first = add(shapes, std::move(model), fed);
    inputs = first->inputs();
    outputs = first->outputs();
    batch = first->capacity();
    if (options.shape_ranges.empty()) {
      file.reset();
    }
  }

  void choose_device(const std::string& location, const EngineOptions& given) {
    context.gpu = select_gpu(given.device, {location});
    if (context.gpu) {
      context.device = {Device::Kind::kCuda, context.gpu->index()};
      context.pool = std::make_shared<OutputPool>(context.gpu);
      return;
    }
    if (given.precision == Precision::kFp16 || given.precision == Precision::kTf32) {
      log::warning("{} needs a GPU: the CPU computes in fp32", to_string(*given.precision));
    }
    const bool is_reference = given.device.kind == Device::Kind::kReference;
    context.device = {is_reference ? Device::Kind::kReference : Device::Kind::kCpu};
  }

  template <typename Work>
  auto with_name(Work work) const try {
    return work();
  } catch (const ModelError& error) {
    throw ModelError("{}: {}", name, error.what());
  }

  InputShapes shapes_for(const InputShapes& fed) const {
    return with_name([&] { return item_shapes(options, fed); });
  }

  std::shared_ptr<SizedEngine> find(const InputShapes& shapes) {
    const std::scoped_lock lock(sizes_mutex);
    const auto found = std::ranges::find(sizes, shapes, &Size::shapes);
    if (found == sizes.end()) {
      return nullptr;
    }
    sizes.splice(sizes.begin(), sizes, found);
    return found->engine;
  }

  std::shared_ptr<SizedEngine> add(const InputShapes& shapes, Model model, const InputShapes& fed) {
    auto engine = std::make_shared<SizedEngine>(context, std::move(model), fed);
    const std::scoped_lock lock(sizes_mutex);
    sizes.push_front({shapes, engine});
    return engine;
  }

  void keep_at_most(std::size_t count) {
    std::list<Size> dropped;  // Destroyed after the unlock, since that waits for the GPU.
    const std::scoped_lock lock(sizes_mutex);
    while (sizes.size() > count) {
      dropped.splice(dropped.end(), sizes, std::prev(sizes.end()));
    }
  }

  /// Finds or builds the engine for these shapes. A build does not block calls to other engines.
  std::shared_ptr<SizedEngine> sized_for(const InputShapes& fed) {
    const InputShapes shapes = shapes_for(fed);
    if (std::shared_ptr<SizedEngine> engine = find(shapes)) {
      return engine;
    }
    const std::scoped_lock lock(build_mutex);
    if (std::shared_ptr<SizedEngine> engine = find(shapes)) {
      return engine;
    }
    Model model = file->fit_to(fed);
    // A memory limit covers all input sizes together, so under a limit only one stays built.
    keep_at_most(options.max_memory_bytes ? 0 : kMaxKeptSizes - 1);
    return add(shapes, std::move(model), fed);
  }

  /// `gpu` is where the views must be; empty means host memory.
  void check_views(const NamedViews& views, std::optional<int> gpu) const {
    with_name([&] {
      for (const auto& [input, view] : views) {
        check_view(input, view);
        if (view.gpu != gpu) {
          throw ModelError("the input '{}' is {}; it must be {}", input, describe_place(view.gpu),
                           describe_places());
        }
      }
    });
  }

  std::string describe_places() const {
    return context.gpu ? fmt::format("{} or in host memory, with all others of its call",
                                     describe_place(context.gpu->index()))
                       : "in host memory, since the engine runs on the CPU";
  }

  std::vector<Tensor> run(const NamedTensors& tensors, const Interrupt& interrupt) {
    const std::shared_ptr<SizedEngine> sized = sized_for(shapes_of(tensors));
    return with_name([&] { return sized->run(tensors, interrupt); });
  }

  std::string name;
  EngineOptions options;
  std::unique_ptr<ModelFile> file;  ///< Kept only if other sizes may be built later.
  EngineContext context;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  int batch = 1;
  std::mutex build_mutex;
  std::mutex sizes_mutex;
  std::list<Size> sizes;  ///< The most recently used comes first.
};

Engine::Engine(const std::string& model, const EngineOptions& options)
    : Engine(model, options, {}) {}

Engine::Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples)
    : Engine(model, options, examples, std::nullopt) {}

Engine::Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples,
               const std::optional<Batching>& batching)
    : state_(std::make_unique<State>(model, options, shapes_of(examples), batching,
                                     [&] { return std::make_unique<ModelFile>(model, options); })) {
}

Engine::Engine(const Network& network, const EngineOptions& options)
    : Engine(network, options, std::nullopt) {}

Engine::Engine(const Network& network, const EngineOptions& options,
               const std::optional<Batching>& batching)
    : state_(std::make_unique<State>("", options, InputShapes{}, batching, [&] {
        return std::make_unique<ModelFile>("the network", network.to_onnx(), options);
      })) {}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

const std::vector<TensorInfo>& Engine::inputs() const { return state_->inputs; }

const std::vector<TensorInfo>& Engine::outputs() const { return state_->outputs; }

Device Engine::device() const { return state_->context.device; }

int Engine::batch() const { return state_->batch; }

EngineCounts Engine::counts() const {
  const EngineContext& context = state_->context;
  return {context.batches, context.items, context.copied_bytes};
}

bool Engine::is_built_for(const InputShapes& shapes) const {
  return state_->find(state_->shapes_for(shapes)) != nullptr;
}

void Engine::build_for(const InputShapes& shapes) { state_->sized_for(shapes); }

std::vector<Tensor> Engine::run(const NamedTensors& inputs) { return state_->run(inputs, {}); }

std::vector<Tensor> Engine::run_on_host(const NamedViews& inputs, const Interrupt& interrupt) {
  state_->check_views(inputs, std::nullopt);
  NamedTensors tensors;
  for (const auto& [name, view] : inputs) {
    tensors[name] = copy_of(view);
  }
  return state_->run(tensors, interrupt);
}

std::vector<GpuTensor> Engine::run_on_gpu(const NamedViews& inputs, const Interrupt& interrupt) {
  std::vector<GpuTensor> outputs;
  const auto from_pool = [&](std::span<const TensorType> types) {
    const CudaStream stream = output_stream(state_->inputs, inputs);
    std::vector<void*> addresses(types.size());
    std::ranges::transform(types, addresses.begin(), [&](const TensorType& type) {
      return outputs.emplace_back(state_->context.pool->take(type, stream)).data();
    });
    return addresses;
  };
  run_into(inputs, from_pool, interrupt);
  return outputs;
}

void Engine::run_into(const NamedViews& inputs, const AllocateOutputs& allocate,
                      const Interrupt& interrupt) {
  const auto checked = [&](std::span<const TensorType> types) {
    std::vector<void*> addresses = allocate(types);
    if (addresses.size() != types.size()) {
      throw ModelError("memory was given for {} outputs; the model has {}", addresses.size(),
                       types.size());
    }
    return addresses;
  };
  const std::shared_ptr<cuda::Gpu>& gpu = state_->context.gpu;
  state_->check_views(inputs, gpu ? std::optional(gpu->index()) : std::nullopt);
  if (!gpu) {
    throw ModelError("{}: the engine runs on the CPU, so its outputs cannot be on a GPU",
                     state_->name);
  }
  const std::shared_ptr<SizedEngine> sized = state_->sized_for(shapes_of(inputs));
  state_->with_name([&] { sized->run_on_gpu(inputs, checked, interrupt); });
}

}  // namespace framejet
