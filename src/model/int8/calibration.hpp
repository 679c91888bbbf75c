#pragma once

// What `calibrate` finds out about a model, and the two kinds of file that hold it: ours, which
// docs/int8.md describes and every later release must read, and TensorRT's cache.

#include <map>
#include <string>
#include <string_view>

namespace framejet {

/// All names are the model's own, so that it outlasts any change to the compiler.
struct Calibration {
  std::map<std::string, float> scales;       ///< By tensor.
  std::map<std::string, float> fp16_scales;  ///< Of those that stay in FP16 unless a pin says int8.
  /// By layer: the L2 norm of its weights, which tells one training from another. A cache has none.
  std::map<std::string, float> weight_norms;
};

/// Takes either kind. Throws a ModelError, without the file's name.
Calibration parse_calibration(std::string_view text);
/// The same, with the path in every error.
Calibration read_calibration(const std::string& path);

std::string serialize(const Calibration& calibration);
std::string to_tensorrt_cache(const Calibration& calibration);

}  // namespace framejet
