#include "framejet/engine.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.hpp"
#include "gil.hpp"
#include "numpy_array.hpp"
#include "text.hpp"

namespace framejet::python {
namespace {

using ShapeAndType = std::pair<Shape, std::string_view>;
using Allocator = nb::typed<nb::callable, std::vector<std::uintptr_t>(std::vector<ShapeAndType>)>;

class EngineHandle {
 public:
  EngineHandle(const Text& model, const EngineOptions& options,
               std::optional<std::int64_t> max_wait_us, int callers) {
    std::optional<Batching> batching;
    if (max_wait_us) {
      batching = {std::chrono::microseconds(*max_wait_us), callers};
    }
    engine_ = make_interruptibly([model = model.bytes, options, batching] {
      return std::make_shared<Engine>(model, options, NamedTensors{}, batching);
    });
  }
  EngineHandle(const EngineHandle&) = delete;
  EngineHandle& operator=(const EngineHandle&) = delete;

  ~EngineHandle() {
    const ReleasedGil released;  // Destroying the engine waits for its work on the GPU.
    engine_.reset();
  }

  Engine* operator->() const { return engine_.get(); }

  /// Calls `run(interrupt)` without the GIL. Only the main thread gets signals.
  template <typename Run>
  auto call(const NamedViews& inputs, bool is_main_thread, Run run) const {
    build_for(inputs);
    auto next_check = std::chrono::steady_clock::now() + kSignalInterval;
    const auto interrupt = [&] {
      if (const auto now = std::chrono::steady_clock::now(); now >= next_check) {
        next_check = now + kSignalInterval;
        const nb::gil_scoped_acquire acquired;
        check_signals();
      }
    };
    const ReleasedGil released;
    return run(is_main_thread ? Interrupt(interrupt) : Interrupt());
  }

 private:
  void build_for(const NamedViews& inputs) const {
    InputShapes shapes;
    for (const auto& [name, view] : inputs) {
      shapes[name] = view.type.shape;
    }
    if (!engine_->is_built_for(shapes)) {
      run_interruptibly([engine = engine_, shapes] { engine->build_for(shapes); });
    }
  }

  std::shared_ptr<Engine> engine_;
};

auto describe_ports(const std::vector<TensorInfo>& ports) {
  std::vector<std::tuple<std::string, std::string_view, Shape>> rows(ports.size());
  std::ranges::transform(ports, rows.begin(), [](const TensorInfo& port) {
    return std::tuple(port.name, to_string(port.type.element), port.type.shape);
  });
  return rows;
}

std::vector<NumpyArray> run_on_host(const EngineHandle& engine, const NamedViews& inputs,
                                    bool is_main_thread) {
  const std::vector<Tensor> outputs =
      engine.call(inputs, is_main_thread,
                  [&](const Interrupt& poll) { return engine->run_on_host(inputs, poll); });
  std::vector<NumpyArray> arrays(outputs.size());
  std::ranges::transform(outputs, arrays.begin(), to_numpy);
  return arrays;
}

std::vector<GpuTensor> run_on_gpu(const EngineHandle& engine, const NamedViews& inputs,
                                  bool is_main_thread) {
  return engine.call(inputs, is_main_thread,
                     [&](const Interrupt& poll) { return engine->run_on_gpu(inputs, poll); });
}

void run_into(const EngineHandle& engine, const NamedViews& inputs, const Allocator& allocator,
              bool is_main_thread) {
  const auto allocate = [&](std::span<const TensorType> types) {
    std::vector<ShapeAndType> wanted(types.size());
    std::ranges::transform(types, wanted.begin(), [](const TensorType& type) {
      return ShapeAndType(type.shape, to_string(type.element));
    });
    const nb::gil_scoped_acquire acquired;
    const nb::object numbers = allocator(wanted);
    std::vector<void*> addresses;
    addresses.reserve(types.size());
    for (const nb::handle number : numbers) {
      addresses.push_back(PyLong_AsVoidPtr(number.ptr()));
    }
    return addresses;
  };
  engine.call(inputs, is_main_thread,
              [&](const Interrupt& poll) { engine->run_into(inputs, allocate, poll); });
}

}  // namespace

void bind_engine(nb::module_& module) {
  using nb::literals::operator""_a;
  using Self = const EngineHandle&;

  nb::class_<EngineHandle>(module, "Engine")
      .def(nb::init<const Text&, const EngineOptions&, std::optional<std::int64_t>, int>(),
           "model"_a, "options"_a, "max_wait_us"_a.none(), "callers"_a)
      .def_prop_ro("inputs", [](Self engine) { return describe_ports(engine->inputs()); })
      .def_prop_ro("outputs", [](Self engine) { return describe_ports(engine->outputs()); })
      .def_prop_ro("device", [](Self engine) { return to_string(engine->device()); })
      .def_prop_ro("batch", [](Self engine) { return engine->batch(); })
      .def_prop_ro("counts",
                   [](Self engine) {
                     const EngineCounts counts = engine->counts();
                     return std::tuple(counts.batches, counts.items, counts.copied_bytes);
                   })
      .def("run_on_host", run_on_host, "inputs"_a, "is_main_thread"_a,
           nb::sig("def run_on_host(self, inputs: collections.abc.Mapping[str, TensorView], "
                   "is_main_thread: bool) -> list[numpy.typing.NDArray[typing.Any]]"))
      .def("run_on_gpu", run_on_gpu, "inputs"_a, "is_main_thread"_a)
      .def("run_into", run_into, "inputs"_a, "allocate"_a, "is_main_thread"_a);
}

}  // namespace framejet::python
