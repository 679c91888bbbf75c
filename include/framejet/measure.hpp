#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "framejet/engine.hpp"

namespace framejet {

/// A model's tensors, and its layers after compilation. Inspecting a model needs no GPU.
struct Inspection {
  struct Layer {
    std::string name;
    std::string operation;  ///< The operator and all fused into it: "Conv 3x3 + silu + add".
    TensorType output;      ///< The output's type as it is stored in memory.
    std::int64_t arena_offset = 0;
    std::int64_t multiply_adds = 0;
    Precision precision = Precision::kFp16;
  };

  /// The default value of one key of a stage's `preprocess`, and where that default came from.
  struct PreprocessValue {
    std::string key;
    std::string value;
    std::string origin;  ///< Such as "its graph", "the format yolov8" or "a guess".
  };

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::string format;  ///< The detected format's name, or the reason why none was detected.
  int imported_nodes = 0;
  std::vector<Layer> layers;
  std::int64_t parameters = 0;
  std::int64_t arena_bytes = 0;     ///< The memory for activations, per item of a batch.
  std::int64_t unshared_bytes = 0;  ///< What the arena would take if no tensors shared memory.
  std::vector<PreprocessValue> preprocess;  ///< Empty unless a format was detected.
};

/// Throws a ModelError that lists every unsupported operator, if there are any.
Inspection inspect(const std::string& model, const EngineOptions& options = {});

/// The timing of the network alone, on random inputs that are already on the device.
struct Benchmark {
  struct Layer {
    std::string name;
    std::string tactic;  ///< The kernel and tiling that were chosen.
    double ms = 0;       ///< Each layer is timed alone, so their sum exceeds the network's time.
    /// The roofline: the least time that the GPU's memory bandwidth and peak arithmetic allow.
    double floor_ms = 0;
  };

  std::string device;
  Precision precision = Precision::kFp32;
  int batch = 1;
  double build_seconds = 0;
  double median_ms = 0;  ///< For one batch.
  double p99_ms = 0;
  double items_per_second = 0;
  std::vector<Layer> layers;  ///< Empty on a CPU.
  // The power of the GPU, or of a Jetson's whole module. Empty if measured for under a second.
  std::optional<double> mean_watts;
  std::optional<double> frames_per_joule;  ///< `items_per_second` over `mean_watts`.
};

/// Measures for about `seconds`, after a warm-up.
Benchmark benchmark(const std::string& model, const EngineOptions& options = {},
                    double seconds = 2);

struct CheckOptions {
  /// A video, image, folder or pattern. If this and `inputs` are both empty, noise is used.
  std::string source;
  int frames = 2;
  NamedTensors inputs;              ///< As for Engine::run.
  std::optional<double> tolerance;  ///< If empty: 1e-4 in fp32, 0.5 in int8, else 3e-2.
};

/// How far each layer's output is from the FP32 reference. An error is the L2 norm of the
/// difference divided by the L2 norm of the reference, for the worst item.
struct Check {
  struct Layer {
    std::string name;
    std::string operation;
    DataType stored = DataType::kFloat32;
    double error = 0;
    double own_error = 0;  ///< The error that this layer adds, given its actual inputs.
    double largest = 0;    ///< The reference's largest finite magnitude. Float16 ends at 65504.
  };

  std::string device;
  Precision precision = Precision::kFp32;
  int items = 0;
  double tolerance = 0;
  std::vector<Layer> layers;
  std::optional<int> first_drift;  ///< The first layer whose error is past the tolerance.
};

/// Uses only the model, format, preprocessing and engine options of `stage`. Without a GPU it
/// checks the CPU engine, or simulates a GPU's rounding if fp16 is asked for.
Check check(const StageConfig& stage, const CheckOptions& options = {});

}  // namespace framejet
