#pragma once

// Convolutions with explicit layouts, so that a test can ask for any mix of element types.

#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/conv/conv_choices.hpp"
#include "compiler/plan/plan.hpp"

namespace framejet::test {

/// A convolution followed by SiLU.
struct ConvSpec {
  std::int64_t channels = 1;
  op::Window window;
  int groups = 1;
  Precision precision = Precision::kFp16;
  DataType output = DataType::kFloat16;  ///< Int8 means quantised.
  std::optional<DataType> residual;
};

/// One convolution, or a pair. Every tensor is a slice of a wider one.
struct ChainSpec {
  std::string name;
  Shape image;
  std::vector<ConvSpec> convs;
  bool has_other_readers = false;
};

inline std::ostream& operator<<(std::ostream& out, const ChainSpec& spec) {
  return out << spec.name;
}

struct Chain {
  explicit Chain(const ChainSpec& spec);

  /// Weights are needed only to run a tactic.
  void make_up_weights();
  LayerPair pair() const { return {layers[0], layers[1], has_other_readers}; }
  ConvChoices choices(const cuda::GpuInfo& gpu) const;

  Plan plan;  ///< Has only buffers and placements.
  std::vector<Layer> layers;
  bool has_other_readers;
};

/// A fixed list of awkward shapes, each in every precision that it supports.
std::vector<ChainSpec> ragged_specs();
/// Generated from a fixed seed, and small enough for the reference evaluator.
std::vector<ChainSpec> random_ragged_specs();
/// Layers of realistic sizes, with every output width. They are too large to run.
std::vector<ChainSpec> network_sized_specs();

}  // namespace framejet::test
