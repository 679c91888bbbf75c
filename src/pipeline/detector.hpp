#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "framejet/decoder.hpp"
#include "media/frame.hpp"

namespace framejet {

namespace cuda {
class Gpu;
}

struct Model;
struct ModelDescription;

struct DetectedBatch {
  /// For each frame, best first, in pixels of the upright frame and clipped to it.
  std::vector<std::vector<Detection>> frames;
  // How long the device worked on each step.
  double sample_seconds = 0;
  double infer_seconds = 0;
  double boxes_seconds = 0;
};

/// A stage's work on one device: sampler, engine and box decoder.
class Detector {
 public:
  virtual ~Detector() = default;

  /// Blocks until the results are there. Calls with different slots may overlap, and it takes all
  /// the slots to keep the device busy. Frames lie on the detector's GPU if it has one, and in
  /// host memory if not.
  virtual DetectedBatch detect(int slot, std::span<const Frame> frames) = 0;

  virtual int slots() const = 0;
  virtual int max_batch() const = 0;
  /// One for each class of the model.
  virtual const std::vector<std::string>& labels() const = 0;
};

/// Loads and compiles the stage's model, for `gpu` or, if that is null, for the CPU. It keeps
/// detections from `least_score` up, in place of the stage's own. On a GPU, batches hold up to the
/// stage's `batch` frames, or else up to `default_batch`.
std::unique_ptr<Detector> make_detector(const StageConfig& stage,
                                        const std::shared_ptr<cuda::Gpu>& gpu, float least_score,
                                        int default_batch);

/// The same in two steps, of which the first needs no device. Call the result once.
using DetectorMaker = std::function<std::unique_ptr<Detector>(
    const std::shared_ptr<cuda::Gpu>& gpu, float least_score, int default_batch)>;
DetectorMaker load_detector(const StageConfig& stage);

/// What recognise_format, in vision/formats.hpp, needs to know of a model.
ModelDescription describe_model(const Model& model);

}  // namespace framejet
