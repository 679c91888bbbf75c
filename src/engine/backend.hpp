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

/// A compiled graph that runs on tensors in host memory.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Returns the outputs of any number of items. A tensor may have its value's type or its port's
  /// declared type. Thread-safe.
  virtual std::vector<Item> run(std::span<const Item> items) = 0;

  /// How many concurrent callers it takes to keep the device busy.
  virtual int concurrency() const { return 1; }
};

/// OpenVINO's performance hint: one stream on all cores, or one stream for each core.
enum class CpuGoal { kLatency, kThroughput };

/// Runs on OpenVINO in FP32. If `precision` is INT8, the quantised layers run in INT8. Throws
/// DeviceError if OpenVINO is missing.
std::unique_ptr<Backend> make_cpu_backend(const Graph& graph, CpuGoal goal,
                                          std::optional<Precision> precision = {});
std::unique_ptr<Backend> make_reference_backend(Graph graph);

using MakeBackend = std::function<std::unique_ptr<Backend>(const Graph&)>;
using NodeTest = std::function<bool(const Node&)>;
/// Partitions the graph. Each sequence of nodes that `is_taken` accepts gets a backend from
/// `make_backend`, and the other nodes run on the reference evaluator.
std::unique_ptr<Backend> make_partitioned_backend(const Graph& graph, const NodeTest& is_taken,
                                                  const MakeBackend& make_backend);

/// Opens the GPU that `device` asks for; null means the CPU or the reference. `auto` logs its
/// choice, and needs NVRTC unless all `models` are engine files built for that GPU. `cuda` throws
/// DeviceError rather than fall back.
std::shared_ptr<cuda::Gpu> select_gpu(const Device& device,
                                      const std::vector<std::string>& models = {});

}  // namespace framejet
