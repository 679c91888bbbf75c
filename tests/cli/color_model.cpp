#include "cli/color_model.hpp"

#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "framejet/error.hpp"

namespace framejet::test {
namespace {

constexpr const char* kColorModelText = R"(
  ir_version: 7
  opset_import { version: 13 }
  metadata_props { key: "names" value: "{0: 'red', 1: 'green', 2: 'blue'}" }
  graph {
    name: "color"
    node { op_type: "GlobalAveragePool" input: "images" output: "means" }
    node { op_type: "Reshape" input: ["means", "flat_shape"] output: "flat" }
    node { op_type: "Concat" input: ["box", "flat"] output: "row"
           attribute { name: "axis" type: INT i: 1 } }
    node { op_type: "Reshape" input: ["row", "column_shape"] output: "column" }
    node { op_type: "Mul" input: ["column", "first_anchor"] output: "output0" }
    initializer { name: "flat_shape" data_type: 7 dims: 2 int64_data: [1, -1] }
    initializer { name: "column_shape" data_type: 7 dims: 3 int64_data: [1, -1, 1] }
    initializer { name: "box" data_type: 1 dims: [1, 4] float_data: [16, 16, 16, 16] }
    initializer { name: "first_anchor" data_type: 1 dims: 21
                  float_data: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] }
    input { name: "images" type { tensor_type { elem_type: 1 shape {
      dim: [{ dim_value: 1 }, { dim_value: 3 }, { dim_value: 32 }, { dim_value: 32 }] } } } }
    output { name: "output0" type { tensor_type { elem_type: 1 shape {
      dim: [{ dim_value: 1 }, { dim_value: 7 }, { dim_value: 21 }] } } } }
  })";

}  // namespace

std::string color_model() {
  ::onnx::ModelProto model;
  if (!google::protobuf::TextFormat::ParseFromString(kColorModelText, &model)) {
    throw Error("the text of the colour model is wrong");
  }
  return model.SerializeAsString();
}

}  // namespace framejet::test
