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

/// What a model that follows keeps of one target, on its device.
class SotState {
 public:
  virtual ~SotState() = default;
};

/// One item of a batch. The caller keeps its pixels, which lie on the model's GPU if it has one
/// and in host memory if not.
struct InferenceRequest {
  Region region;                       ///< A model that follows takes only its picture.
  const cuda::Event* ready = nullptr;  ///< As a Frame's.
  /// For a model that follows. A target has at most one question under way.
  SotState* target = nullptr;
  std::optional<Box> start;  ///< The target is this from now on, and the answer is this box.
};

/// Boxes and keypoints are in pixels of the model's input, unclipped.
struct InferenceResult {
  /// The best first. A model that follows gives exactly one, in pixels of the upright picture.
  std::vector<Detection> objects;
  Attribute attribute;
  bool is_lost = false;  ///< The target is; its box is where it was last seen.
};

struct BatchResult {
  std::vector<InferenceResult> results;
  // How long the device worked on each step.
  double sample_seconds = 0;
  double infer_seconds = 0;
  double postprocess_seconds = 0;
  std::int64_t bytes_to_host = 0;  ///< From a GPU.
};

/// A stage's work on one device: sampler, engine and output decoder.
class StageModel {
 public:
  virtual ~StageModel() = default;

  /// Blocks until the answers are there. Calls with different slots may overlap, and it takes all
  /// the slots to keep the device busy.
  virtual BatchResult infer(int slot, std::span<const InferenceRequest> requests) = 0;

  virtual int slots() const = 0;
  virtual int max_batch() const = 0;
  /// Null unless it follows. Any thread may call it. The first question must `start` the target.
  virtual std::unique_ptr<SotState> make_target() { return nullptr; }
};

struct ModelPlacement {
  std::shared_ptr<cuda::Gpu> gpu;  ///< Null for the CPU.
  float min_score = 0;             ///< To keep detections from, in place of the stage's own.
  int default_batch = 1;           ///< On a GPU, if the stage names none.
  bool is_background = false;      ///< On a GPU, other stages' work goes first.
  bool has_fixed_batch = false;    ///< Its answers must not depend on how full a batch is.
};

struct LoadedModel {
  ModelTraits traits;
  /// Compiles it. Call it once.
  std::function<std::unique_ptr<StageModel>(const ModelPlacement&)> build;
};

/// Reads the stage's model and settles its format, without a device. Errors name the model.
LoadedModel load_stage_model(const StageConfig& stage);

}  // namespace framejet
