#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/config.hpp"
#include "preprocess/region.hpp"

namespace framejet {

namespace cuda {
class Event;
class Gpu;
}  // namespace cuda

/// What a stage's model is like, which is known before it has a device.
struct ModelTraits {
  enum class Kind { kDetects, kClassifies, kReadsText, kFindsPose, kEmbeds, kDescribes, kFollows };

  Kind kind = Kind::kDetects;  ///< kDescribes is a user's AttributeDecoder.
  std::string_view format;
  Size input;
  Fitting fit = Fit::kLetterbox;
  float margin = 0;                 ///< That its crops had in training, as StageConfig::margin.
  std::vector<std::string> labels;  ///< One for each class.
  int keypoints = 0;                ///< Of each detection.
  bool reads_one_row = false;       ///< Text of two rows must be shown to it row by row.
};

/// A single-object tracker's state for one target, on the model's device.
class SotState {
 public:
  virtual ~SotState() = default;
};

/// One item of a batch. The caller keeps the pixels alive: in device memory for a model on a GPU,
/// and in host memory otherwise.
struct InferenceRequest {
  Region region;                       ///< A single-object tracker uses only its picture.
  const cuda::Event* ready = nullptr;  ///< If set, the pixels are valid only after this event.
  /// Single-object trackers only. A target has at most one request in flight.
  SotState* target = nullptr;
  /// Starts or restarts the target at this box, which is also the result.
  std::optional<Box> start;
};

/// One request's result. Coordinates are in pixels of the model's input, unclipped.
struct InferenceResult {
  /// By descending score. A single-object tracker gives one, in pixels of the upright picture.
  std::vector<Detection> objects;
  Attribute attribute;
  bool is_lost = false;  ///< A lost target's box is where it was last seen.
};

struct BatchResult {
  std::vector<InferenceResult> results;
  // Device time in each phase.
  double sample_seconds = 0;
  double infer_seconds = 0;
  double postprocess_seconds = 0;
  std::int64_t bytes_to_host = 0;  ///< Copied from the GPU.
};

/// A stage's model on one device: preprocessing, network and postprocessing.
class StageModel {
 public:
  virtual ~StageModel() = default;

  /// Blocks until the results are ready. Calls with different slots may run concurrently, and it
  /// takes all slots to keep the device busy.
  virtual BatchResult infer(int slot, std::span<const InferenceRequest> requests) = 0;

  virtual int slots() const = 0;
  virtual int max_batch() const = 0;
  /// Thread-safe. Null unless the model is a single-object tracker. A target's first request must
  /// have a `start` box.
  virtual std::unique_ptr<SotState> make_target() { return nullptr; }
};

/// Where and how a run wants a model built.
struct ModelPlacement {
  std::shared_ptr<cuda::Gpu> gpu;  ///< Null for the CPU.
  float min_score = 0;  ///< A detector's threshold. A tracker wants it lower than the stage's own.
  int default_batch = 1;         ///< The GPU batch size, unless the stage sets one.
  bool is_background = false;    ///< Runs on a low-priority CUDA stream.
  bool has_fixed_batch = false;  ///< Results must not depend on how full a batch is.
};

struct LoadedModel {
  ModelTraits traits;
  /// Compiles it. Call it once.
  std::function<std::unique_ptr<StageModel>(const ModelPlacement&)> build;
};

/// Reads the stage's model and settles its format, without a device. Errors name the model.
LoadedModel load_stage_model(const StageConfig& stage);

}  // namespace framejet
