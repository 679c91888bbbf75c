#include "model/portable_onnx.hpp"

#include <onnx/onnx_pb.h>

#include <charconv>
#include <utility>

#include "compiler/onnx/export.hpp"
#include "compiler/quant/scales.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

namespace proto = ::onnx;

/// The size of a tensor's data, for external data that has no "length" entry.
std::int64_t stored_bytes(const proto::TensorProto& tensor) {
  // Indexed by TensorProto.DataType.
  constexpr int kBits[] = {0,  32, 8,   8,  16, 16, 32, 64, 0, 8, 16, 64, 32,
                           64, 64, 128, 16, 8,  8,  8,  8,  4, 4, 4,  8};
  const int type = tensor.data_type();
  if (type < 0 || type >= std::ssize(kBits)) {
    throw ModelError("the tensor '{}' has an unknown type and no length", tensor.name());
  }
  return (element_count({tensor.dims().begin(), tensor.dims().end()}) * kBits[type] + 7) / 8;
}

/// Inlines a model's external weights, and throws if they exceed `room_bytes`.
class WeightsGatherer {
 public:
  WeightsGatherer(const onnx::WeightsReader& read_weights, std::int64_t room_bytes)
      : read_weights_(read_weights), room_bytes_(room_bytes) {}

  /// Uses reflection, since tensors occur in graphs, attributes, subgraphs and functions.
  void visit(google::protobuf::Message& message) {
    if (auto* tensor = dynamic_cast<proto::TensorProto*>(&message)) {
      take_in(*tensor);
      return;
    }
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    std::vector<const google::protobuf::FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const auto* field : fields) {
      if (field->message_type() == nullptr) {
        continue;
      }
      if (!field->is_repeated()) {
        visit(*reflection.MutableMessage(&message, field));
        continue;
      }
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        visit(*reflection.MutableRepeatedMessage(&message, field, i));
      }
    }
  }

 private:
  void take_in(proto::TensorProto& tensor) {
    if (tensor.data_location() != proto::TensorProto::EXTERNAL) {
      return;
    }
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) {
      entries[entry.key()] = entry.value();
    }
    const auto number = [&](const char* key) {
      const std::string& text = entries[key];
      std::int64_t parsed = 0;
      std::from_chars(text.data(), text.data() + text.size(), parsed);
      return std::max<std::int64_t>(parsed, 0);
    };
    const std::int64_t count = entries.contains("length") ? number("length") : stored_bytes(tensor);
    if (count > room_bytes_) {
      throw ModelError("with its weights it is past the 2 GiB that an engine file can hold");
    }
    room_bytes_ -= count;
    tensor.set_raw_data(read_weights_(entries["location"], number("offset"), count));
    tensor.clear_data_location();
    tensor.clear_external_data();
  }

  const onnx::WeightsReader& read_weights_;
  std::int64_t room_bytes_;
};

/// A prefix that no port's name starts with.
std::string unused_prefix(const Graph& graph) {
  std::size_t length = 1;
  for (const std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) {
      length = std::max(length, std::min(port.name.find_first_not_of('_'), port.name.size()) + 1);
    }
  }
  return std::string(length, '_');
}

void rename_tensors(onnx::File& file, const std::string& prefix) {
  for (onnx::FileNode& node : file.nodes) {
    for (std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
      for (std::string& name : *names) {
        name.insert(0, name.empty() ? "" : prefix);
      }
    }
  }
  for (auto& [name, tensor] : std::exchange(file.initializers, {})) {
    file.initializers.emplace(prefix + name, std::move(tensor));
  }
}

/// Makes node names unique. The first node of a name is the layer itself, and keeps the name.
void number_repeated_names(onnx::File& file) {
  std::map<std::string, int> counts;
  for (onnx::FileNode& node : file.nodes) {
    if (const int earlier = counts[node.name]++; earlier > 0) {
      node.name += fmt::format("#{}", earlier);
    }
  }
}

}  // namespace

std::string portable_onnx(std::string_view bytes, const onnx::WeightsReader& read_weights,
                          const ModelMetadata& metadata) {
  proto::ModelProto model;
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw ModelError("it is not an ONNX model");
  }
  model.clear_metadata_props();
  for (const auto& [key, value] : metadata) {
    auto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  constexpr std::int64_t kBytesForFraming = 1 << 20;
  const auto bytes_so_far = static_cast<std::int64_t>(model.ByteSizeLong());
  WeightsGatherer(read_weights, onnx::kMaxFileBytes - kBytesForFraming - bytes_so_far).visit(model);
  return model.SerializeAsString();
}

std::string portable_onnx(const Graph& graph, const ModelMetadata& metadata) {
  onnx::File file = onnx::export_graph(graph);
  file.metadata = metadata;
  const std::string prefix = unused_prefix(graph);
  rename_tensors(file, prefix);

  const auto link = [](const Port& port, const std::string& from, const std::string& to,
                       DataType type) -> onnx::FileNode {
    if (port.declared != DataType::kFloat16) {
      return {port.name, "Identity", {from}, {to}};
    }
    return {port.name, "Cast", {from}, {to}, {{"to", onnx::type_code(type)}}};
  };
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    file.nodes.insert(file.nodes.begin(),
                      link(port, port.name, prefix + file.inputs[i].name, DataType::kFloat32));
    file.inputs[i] = {port.name, port.declared, graph.shape(port.value)};
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const Port& port = graph.outputs[i];
    file.nodes.push_back(link(port, prefix + file.outputs[i].name, port.name, port.declared));
    file.outputs[i] = {port.name, port.declared, graph.shape(port.value)};
  }
  if (is_quantized(graph)) {  // Quantised models also go to runtimes that reject repeated names.
    number_repeated_names(file);
  }
  return onnx::serialize(file);
}

}  // namespace framejet
