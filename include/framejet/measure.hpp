#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "framejet/config.hpp"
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
    Precision precision = Precision::kFp16;
  };

  /// One key of a stage's `preprocess`, as it is unless the stage sets it.
  struct PreprocessValue {
    std::string key;
    std::string value;
    std::string origin;  ///< Such as "its graph", "the format yolov8" or "a guess".
  };

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::string format;  ///< Its name, or why none was settled.
  int imported_nodes = 0;
  std::vector<Layer> layers;
  std::int64_t parameters = 0;
  std::int64_t arena_bytes = 0;     ///< For each item of a batch.
  std::int64_t unshared_bytes = 0;  ///< What the arena would take if no tensors shared memory.
  std::vector<PreprocessValue> preprocess;  ///< Empty unless a format was settled.
};

/// Throws a ModelError that lists every unsupported operator, if there are any.
Inspection inspect(const std::string& model, const EngineOptions& options = {});

/// The network alone, on random inputs that are already on the device.
struct Benchmark {
  struct Layer {
    std::string name;
    std::string tactic;
    double ms = 0;  ///< Timed alone, so the sum exceeds the whole.
    /// Its bytes at the speed of the GPU's memory, or its products at the GPU's nominal peak.
    double floor_ms = 0;
  };

  std::string device;
  Precision precision = Precision::kFp32;
  int batch = 1;
  double build_seconds = 0;
  double median_ms = 0;  ///< For one batch.
  double p99_ms = 0;
  double items_per_second = 0;
  std::vector<Layer> layers;  ///< On a GPU.
  // Of the GPU, or of a Jetson's whole module, where it measured for a second or more.
  std::optional<double> mean_watts;
  std::optional<double> frames_per_joule;  ///< `items_per_second` over `mean_watts`.
};

/// Measures for about `seconds`, after a warm-up.
Benchmark benchmark(const std::string& model, const EngineOptions& options = {},
                    double seconds = 2);

struct CheckOptions {
  std::string
      source;  ///< A video, image, folder or pattern. With no `inputs` either, noise serves.
  int frames = 2;
  NamedTensors inputs;              ///< As for Engine::run.
  std::optional<double> tolerance;  ///< If empty: 1e-4 in fp32, 0.5 in int8, else 3e-2.
};

/// How far each layer is from the FP32 reference. An error is the L2 norm of the difference over
/// that of the reference, for the worst item.
struct Check {
  struct Layer {
    std::string name;
    std::string operation;
    DataType stored = DataType::kFloat32;
    double error = 0;
    double own_error = 0;  ///< Against the reference on the layer's actual inputs.
    double largest = 0;    ///< The reference's largest finite magnitude. Float16 ends at 65504.
  };

  std::string device;
  Precision precision = Precision::kFp32;
  int items = 0;
  double tolerance = 0;
  std::vector<Layer> layers;
  std::optional<int> first_drift;  ///< The first layer whose error is past the tolerance.
};

/// Of `stage`, it takes the model, the format, the preprocessing and the engine's options. Without
/// a GPU it checks the CPU engine; or, if fp16 is asked for, it simulates a GPU's rounding.
Check check(const StageConfig& stage, const CheckOptions& options = {});

}  // namespace framejet
