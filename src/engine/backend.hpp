#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/graph.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

namespace cuda {
class Gpu;
}

/// One item's inputs or outputs, in the order and with the shapes of the graph's ports.
using Item = std::vector<Tensor>;

/// A graph made ready to run on host tensors.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Takes any number of items, with their values' or their declared types, and answers likewise.
  /// Any thread may call it.
  virtual std::vector<Item> run(std::span<const Item> items) = 0;

  /// How many callers it takes to keep the device busy.
  virtual int concurrency() const { return 1; }
};

enum class CpuGoal { kLatency, kThroughput };

/// OpenVINO, in FP32; or, if `precision` is INT8, in that where the graph is quantised. Throws
/// DeviceError if it is not installed.
std::unique_ptr<Backend> make_cpu_backend(const Graph& graph, CpuGoal goal,
                                          std::optional<Precision> precision = {});
/// OpenVINO's version and the file that it was loaded from. Throws as make_cpu_backend does.
std::string describe_cpu_runtime();
std::unique_ptr<Backend> make_reference_backend(Graph graph);

using MakeBackend = std::function<std::unique_ptr<Backend>(const Graph&)>;
using NodeTest = std::function<bool(const Node&)>;
/// Gives each run of nodes that `is_taken` accepts to a backend of its own, and the nodes between
/// to the reference.
std::unique_ptr<Backend> make_partitioned_backend(const Graph& graph, const NodeTest& is_taken,
                                                  const MakeBackend& make_backend);

/// The GPU that `device` asks for, or null for the CPU and the reference. `auto` also wants a
/// working NVRTC, unless all of `models` are engine files that were built for that GPU, and logs
/// what it chose and why. For `cuda` it throws DeviceError rather than fall back.
std::shared_ptr<cuda::Gpu> select_gpu(const Device& device,
                                      const std::vector<std::string>& models = {});

}  // namespace framejet
