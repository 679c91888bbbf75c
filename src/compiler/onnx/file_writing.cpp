#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include "base/dispatch.hpp"
#include "compiler/onnx/file.hpp"
#include "compiler/onnx/file_codes.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {
namespace {

namespace pb = ::onnx;

void write_tensor(const Tensor& tensor, pb::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(type_code(tensor.element())));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.mutable_raw_data()->assign(reinterpret_cast<const char*>(tensor.bytes().data()),
                                   tensor.bytes().size());
}

void write_graph(const File& file, pb::GraphProto& graph);

void write_attribute(const std::string& name, const Attribute& attribute,
                     pb::AttributeProto& proto) {
  using Proto = pb::AttributeProto;
  constexpr Proto::AttributeType kKinds[] = {
      Proto::INT,    Proto::FLOAT,     Proto::STRING,  Proto::INTS,  Proto::FLOATS,
      Proto::TENSOR, Proto::UNDEFINED, Proto::STRINGS, Proto::GRAPH, Proto::UNDEFINED};
  proto.set_name(name);
  proto.set_type(kKinds[attribute.index()]);
  std::visit(Overloaded{
                 [&](std::int64_t number) { proto.set_i(number); },
                 [&](float number) { proto.set_f(number); },
                 [&](const std::string& text) { proto.set_s(text); },
                 [&](const Integers& list) { proto.mutable_ints()->Add(list.begin(), list.end()); },
                 [&](const std::vector<float>& list) {
                   proto.mutable_floats()->Add(list.begin(), list.end());
                 },
                 [&](const Tensor& tensor) { write_tensor(tensor, *proto.mutable_t()); },
                 [](const Unreadable&) {},
                 [&](const Texts& list) {
                   *proto.mutable_strings() = {list.begin(), list.end()};
                 },
                 [&](const Subgraph& body) { write_graph(*body, *proto.mutable_g()); },
                 [&](const Argument& argument) { proto.set_ref_attr_name(argument.name); },
             },
             attribute);
}

void write_node(const FileNode& node, pb::NodeProto& proto) {
  proto.set_name(node.name);
  proto.set_op_type(node.type);
  *proto.mutable_input() = {node.inputs.begin(), node.inputs.end()};
  *proto.mutable_output() = {node.outputs.begin(), node.outputs.end()};
  for (const auto& [name, attribute] : node.attributes) {
    write_attribute(name, attribute, *proto.add_attribute());
  }
}

void write_port(const FilePort& port, pb::ValueInfoProto& proto) {
  proto.set_name(port.name);
  auto& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(port.element ? static_cast<int>(type_code(*port.element)) : 0);
  if (!port.shape) {
    return;
  }
  auto& shape = *type.mutable_shape();
  for (std::size_t axis = 0; axis < port.shape->size(); ++axis) {
    auto& dim = *shape.add_dim();
    if ((*port.shape)[axis] != kOpenExtent) {
      dim.set_dim_value((*port.shape)[axis]);
    } else if (axis < port.symbols.size()) {
      dim.set_dim_param(port.symbols[axis]);
    }
  }
}

void write_graph(const File& file, pb::GraphProto& graph) {
  graph.set_name("main");
  for (const FilePort& input : file.inputs) {
    write_port(input, *graph.add_input());
  }
  for (const FilePort& output : file.outputs) {
    write_port(output, *graph.add_output());
  }
  for (const FileNode& node : file.nodes) {
    write_node(node, *graph.add_node());
  }
  for (const auto& [name, initializer] : file.initializers) {
    pb::TensorProto& proto = *graph.add_initializer();
    proto.set_name(name);
    write_tensor(std::get<Tensor>(initializer), proto);
  }
}

std::string serialize_function(const LocalFunction& function) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(kFunctionNameField, function.type);
  pb::OperatorSetIdProto opset;
  opset.set_version(function.body.opset);
  fields.AddLengthDelimited(kFunctionOpsetsField, opset.SerializeAsString());
  for (const FilePort& input : function.body.inputs) {
    fields.AddLengthDelimited(kFunctionInputsField, input.name);
  }
  for (const FilePort& output : function.body.outputs) {
    fields.AddLengthDelimited(kFunctionOutputsField, output.name);
  }
  for (const FileNode& node : function.body.nodes) {
    pb::NodeProto written;
    write_node(node, written);
    fields.AddLengthDelimited(kFunctionNodesField, written.SerializeAsString());
  }
  for (const auto& [name, attribute] : function.defaults) {
    pb::AttributeProto written;
    write_attribute(name, attribute, written);
    fields.AddLengthDelimited(kFunctionDefaultsField, written.SerializeAsString());
  }
  pb::OperatorSetIdProto carrier;  // Protobuf 3.12 cannot serialise a bare field set.
  carrier.mutable_unknown_fields()->Swap(&fields);
  return carrier.SerializeAsString();
}

}  // namespace

std::string serialize(const File& file) {
  pb::ModelProto model;
  model.set_ir_version(8);
  model.set_producer_name("framejet");
  model.add_opset_import()->set_version(file.opset);
  write_graph(file, *model.mutable_graph());
  for (const LocalFunction& function : file.functions) {
    model.mutable_unknown_fields()->AddLengthDelimited(kModelFunctionsField,
                                                       serialize_function(function));
  }
  for (const auto& [key, value] : file.metadata) {
    auto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  if (const std::size_t size = model.ByteSizeLong(); size > kMaxFileBytes) {
    throw ModelError("the model takes {} bytes as ONNX; the limit is {}", size, kMaxFileBytes);
  }
  return model.SerializeAsString();
}

}  // namespace framejet::onnx
