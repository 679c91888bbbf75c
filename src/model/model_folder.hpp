#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "model/hub/hub.hpp"

namespace framejet {

/// A model's file and those that belong with it, on this machine or on the Hugging Face Hub.
/// Errors are ModelErrors that do not repeat the model's location.
class ModelFolder {
 public:
  /// Downloads the model's file if need be.
  explicit ModelFolder(const std::string& location);

  const std::string& model_path() const { return model_path_; }
  std::string read_model(std::int64_t max_bytes) const;

  /// The path of the file that the model calls `name`. Since a model may come from anyone, a name
  /// or a link that leads out of its folder is refused.
  std::string sidecar_path(const std::string& name) const;
  /// `count` bytes from `offset` of that file.
  std::string read_part(const std::string& name, std::int64_t offset, std::int64_t count) const;

  /// The paths of those of `names` that lie beside the model, or beside its folder if that is
  /// called `onnx`, as in the hub's repositories. A hub that does not answer is an error.
  std::map<std::string, std::string> find(std::span<const std::string> names) const;

 private:
  void fetch_what_exists(std::span<const std::string> names) const;

  std::string model_path_;
  std::optional<HubFile> hub_file_;  ///< At its commit, so that all files are of one version.
};

}  // namespace framejet
