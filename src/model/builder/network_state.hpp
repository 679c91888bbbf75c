#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/ir/builder.hpp"
#include "framejet/network.hpp"
#include "model/builder/safetensors.hpp"
#include "model/portable_onnx.hpp"

namespace framejet {

/// What a Network and its values share.
struct Network::State {
  bool has_weight(const std::string& name) const;
  /// Throws ModelError if there is none of that name.
  ValueId weight(const std::string& name);
  /// Throws ModelError if it is of another network.
  ValueId id_of(const Network::Value& value) const;

  Graph graph;
  Builder builder{graph};
  ModelMetadata metadata;
  std::optional<Safetensors> file;
  std::map<std::string, ValueId> weights;  ///< Those that were set or have been read.
};

}  // namespace framejet
