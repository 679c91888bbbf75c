#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/prebuilt.hpp"
#include "compiler/onnx/import.hpp"
#include "model/int8/calibration.hpp"
#include "model/model.hpp"
#include "model/model_folder.hpp"

namespace framejet {

/// A model that has been read, with its shapes still open: ONNX, an engine file, or the weights of
/// a known network. It throws as load_model does.
class ModelFile {
 public:
  ModelFile(std::string location, EngineOptions options);
  /// For the `bytes` of ONNX or an engine file, which have no folder.
  ModelFile(std::string name, std::string bytes, EngineOptions options);
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;
  ~ModelFile();

  const std::string& name() const { return name_; }
  /// Those that were given, over those of an engine file.
  const EngineOptions& options() const { return options_; }
  const std::optional<Calibration>& calibration() const { return calibration_; }

  /// The models share their weights.
  Model fix_shapes(const ShapeRequest& request) const;
  /// For one item of tensors of these shapes, within the options' ranges.
  Model fit_to(InputShapes fed) const;

  /// For an engine file. Only ONNX keeps its shapes open: weights keep those of `model`.
  std::string to_onnx(const Model& model) const;
  bool keeps_shapes_open() const { return !weights_; }

 private:
  struct KnownWeights;

  void read_weights();
  void read_onnx();
  void take_calibration();
  void take_engine_file();
  void settle_int8(Model& model) const;
  onnx::WeightsReader weights_reader() const;

  std::string name_;
  EngineOptions options_;
  std::optional<ModelFolder> folder_;
  std::string bytes_;
  std::string_view onnx_bytes_;
  onnx::File onnx_;
  onnx::FindCustom find_custom_;
  std::unique_ptr<KnownWeights> weights_;
  EngineOptions built_with_;
  std::optional<Calibration> calibration_;
  std::shared_ptr<Prebuilt> prebuilt_;
};

/// Reads only the start of the file. Empty unless it is an engine file with kernels.
std::optional<BuildTarget> find_build_target(const std::string& location);

}  // namespace framejet
