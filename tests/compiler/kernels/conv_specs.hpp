#pragma once

// Convolutions that are laid out by hand, so that a test can ask for any mix of element types.

#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/conv/conv_choices.hpp"
#include "compiler/plan/plan.hpp"

namespace framejet::test {

/// A convolution with its SiLU.
struct ConvSpec {
  std::int64_t channels = 1;
  op::Window window;
  int groups = 1;
  Precision precision = Precision::kFp16;
  DataType output = DataType::kFloat16;  ///< Int8 is in steps.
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

  /// Only running a tactic takes these.
  void make_up_weights();
  LayerPair pair() const { return {layers[0], layers[1], has_other_readers}; }
  ConvChoices choices(const cuda::GpuInfo& gpu) const;

  Plan plan;  ///< Only its buffers and placements.
  std::vector<Layer> layers;
  bool has_other_readers;
};

/// Chosen by hand, each in every precision that it can have.
std::vector<ChainSpec> ragged_specs();
/// Always the same ones. They are small enough for the reference.
std::vector<ChainSpec> random_ragged_specs();
/// Of the sizes that networks have, and every width of output. They are not meant to be run.
std::vector<ChainSpec> network_sized_specs();

}  // namespace framejet::test
