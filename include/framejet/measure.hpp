#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "framejet/engine.hpp"

namespace framejet {

/// What the compiler makes of a model. Finding it out needs no GPU.
struct Inspection {
  struct Layer {
    std::string name;
    std::string operation;  ///< With what was fused into it: "Conv 3x3 + silu + add".
    TensorType output;      ///< As stored.
    std::int64_t arena_offset = 0;
    std::int64_t multiply_adds = 0;
  };

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::string format;  ///< Its name, or why none was settled.
  int imported_nodes = 0;
  std::vector<Layer> layers;
  std::int64_t parameters = 0;
  std::int64_t arena_bytes = 0;     ///< For each item of a batch.
  std::int64_t unshared_bytes = 0;  ///< What the arena would take if no tensors shared memory.
};

/// Throws a ModelError that lists every unsupported operator, if there are any.
Inspection inspect(const std::string& model, const EngineOptions& options = {});

/// The network alone, on random inputs that are already on the device.
struct Benchmark {
  struct Layer {
    std::string name;
    std::string tactic;
    double ms = 0;  ///< Timed alone, so the sum exceeds the whole.
  };

  std::string device;
  Precision precision = Precision::kFp32;
  int batch = 1;
  double build_seconds = 0;
  double median_ms = 0;  ///< For one batch.
  double p99_ms = 0;
  double items_per_second = 0;
  std::vector<Layer> layers;  ///< On a GPU.
};

/// Measures for about `seconds`, after a warm-up.
Benchmark benchmark(const std::string& model, const EngineOptions& options = {},
                    double seconds = 2);

}  // namespace framejet
