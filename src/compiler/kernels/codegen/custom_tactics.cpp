#include "compiler/kernels/codegen/writer.hpp"
#include "compiler/kernels/families.hpp"

namespace framejet {

std::vector<Tactic> tactics_for(const op::Custom& op, const Layer& layer) {
  const bool is_narrow = layer.precision == Precision::kFp16 || layer.precision == Precision::kInt8;
  std::vector<TensorType> types;
  std::vector<LayerTensor> inputs = layer.inputs;
  for (LayerTensor& input : inputs) {
    DataType& element = input.layout.element;
    types.push_back({loaded_type(input.layout), input.layout.shape});
    input.layout.scale = 0;  // A plugin gets raw int8, without a scale.
    if (input.constant && is_float(element) && is_narrow) {
      element = DataType::kFloat16;
    }
  }
  std::vector<LayerTensor> outputs = layer.outputs;
  for (LayerTensor& output : outputs) {
    output.layout.scale = 0;
  }
  const CustomKernel kernel = op.definition->kernel(types);

  TacticWriter writer("custom", std::string(op.definition->name()), kernel.threads);
  writer.type("Float", is_narrow ? "Half" : "float");
  writer.integer("kBlocks", kernel.blocks);
  writer.tensors("Inputs", inputs);
  writer.tensors("Outputs", outputs);
  Tactic& tactic = writer.tactic();
  tactic.prelude = "namespace plugin {\n" + kernel.source + "\n}\n";
  tactic.work_per_item = kernel.blocks;
  tactic.shared_bytes = kernel.shared_bytes;
  return {tactic};
}

}  // namespace framejet
