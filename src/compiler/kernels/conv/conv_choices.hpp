#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "compiler/kernels/codegen/writer.hpp"
#include "compiler/kernels/conv/hopper_tiling.hpp"

namespace framejet {

using AnyTiling = std::variant<ConvTiling, HopperTiling>;

struct ConvLayer {
  Layer layer;
  ConvProblem problem;
};

/// The possible tilings of one tensor-core convolution or of a fused pair, and their tactics.
class ConvChoices {
 public:
  ConvChoices(const Layer& layer, cuda::GpuInfo gpu);
  ConvChoices(const LayerPair& pair, cuda::GpuInfo gpu);

  const ConvProblem& problem() const { return first_.problem; }
  const ConvProblem* second_problem() const { return second_ ? &second_->problem : nullptr; }
  const std::vector<AnyTiling>& all() const { return tilings_; }
  /// The `count` tilings that are likeliest to be fastest, best first.
  std::vector<AnyTiling> rank(int batch, int count) const;
  Tactic tactic(const AnyTiling& tiling) const;
  std::vector<Tactic> best(int batch, int count) const;

 private:
  // Each describes one kind of pair, and returns whether its layers can be fused.
  bool take_prologue(const LayerPair& pair);
  bool take_pool(const LayerPair& pair);
  bool take_norm(const LayerPair& pair);
  bool take_second_conv(const LayerPair& pair);

  double estimate(const AnyTiling& tiling, int batch) const;
  void list_tilings();
  /// `padded_inputs` is how many channels a prologue will be applied to.
  void write_fused_steps(TacticWriter& writer, int padded_inputs) const;
  Tactic write(const ConvTiling& tiling) const;
  Tactic write(const HopperTiling& tiling) const;

  cuda::GpuInfo gpu_;
  ConvLayer first_;
  std::optional<ConvLayer> second_;
  std::optional<Layer> prologue_;
  std::optional<Layer> norm_;
  std::optional<Layer> pool_;
  bool has_other_readers_ = false;
  std::vector<AnyTiling> tilings_;
};

}  // namespace framejet
