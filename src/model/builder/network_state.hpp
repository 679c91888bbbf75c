#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/ir/builder.hpp"
#include "framejet/network.hpp"
#include "model/builder/safetensors.hpp"
#include "model/portable_onnx.hpp"

namespace framejet {

/// The graph and weights that a Network shares with its Values.
struct Network::State {
  bool has_weight(const std::string& name) const;
  ValueId weight(const std::string& name);
  /// Throws a ModelError if `value` belongs to another network.
  ValueId id_of(const Network::Value& value) const;

  Graph graph;
  Builder builder{graph};
  ModelMetadata metadata;
  std::optional<Safetensors> file;
  std::map<std::string, ValueId> weights;  ///< The weights that were set or have been loaded.
};

}  // namespace framejet
