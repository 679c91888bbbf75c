#include "graph/onnx/file.hpp"

#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "core/strings.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {
namespace {

namespace pb = ::onnx;
using pb::TensorProto;

// In the order of DataType.
constexpr int kTypeCodes[] = {TensorProto::FLOAT, TensorProto::FLOAT16, TensorProto::INT8,
                              TensorProto::UINT8, TensorProto::INT32,   TensorProto::INT64,
                              TensorProto::BOOL};

std::optional<DataType> find_type(std::int64_t code) {
  const bool is_other_float = code == TensorProto::DOUBLE || code == TensorProto::BFLOAT16;
  const int* found = std::ranges::find(kTypeCodes, is_other_float ? kTypeCodes[0] : code);
  return found == std::end(kTypeCodes) ? std::nullopt
                                       : std::optional(static_cast<DataType>(found - kTypeCodes));
}

std::string type_name(std::int64_t code) {
  // The installed schema may be older than the file, so it cannot name them all.
  constexpr std::string_view kNames[] = {
      "no type",        "float32",    "uint8",          "int8",       "uint16",    "int16",
      "int32",          "int64",      "string",         "bool",       "float16",   "float64",
      "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
      "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
      "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
  return code >= 0 && code < std::ssize(kNames) ? std::string(kNames[code])
                                                : fmt::format("type {}", code);
}

std::int64_t parse_position(const std::string& key, const std::string& text) {
  const std::int64_t number = parse_integer<std::int64_t>(text).value_or(-1);
  if (number < 0) {
    throw ModelError("the {} of its external data is '{}', not a number of bytes", key, text);
  }
  return number;
}

std::string external_bytes(const TensorProto& proto, std::int64_t count,
                           const WeightsReader& read_weights) {
  std::string location;
  std::int64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") {
      location = entry.value();
    } else if (entry.key() == "offset") {
      offset = parse_position(entry.key(), entry.value());
    } else if (entry.key() == "length" && parse_position(entry.key(), entry.value()) != count) {
      throw ModelError("it takes {} bytes, but its external data has {}", count, entry.value());
    }
  }
  if (!read_weights) {
    throw ModelError("its data is in another file, '{}'", location);
  }
  return read_weights(location, offset, count);
}

template <typename Numbers>
Tensor from_numbers(const TensorType& type, const Numbers& numbers) {
  if (std::ssize(numbers) != element_count(type.shape)) {
    throw ModelError("{} numbers do not fill {}", numbers.size(), to_string(type));
  }
  Tensor tensor(type);
  dispatch(type.element, [&]<typename T>(std::type_identity<T>) {
    std::transform(numbers.begin(), numbers.end(), tensor.values<T>().begin(), [](auto number) {
      if constexpr (std::is_same_v<T, Half>) {
        return std::bit_cast<Half>(static_cast<std::uint16_t>(number));
      } else {
        return static_cast<T>(number);
      }
    });
  });
  return tensor;
}

template <typename Bits>
Tensor from_bfloat16(const TensorType& type, const Bits& bits) {
  Tensor tensor = from_numbers({DataType::kInt32, type.shape}, bits);
  for (std::int32_t& number : tensor.values<std::int32_t>()) {
    number <<= 16;
  }
  return Tensor::from_bytes(type, tensor.bytes());
}

template <typename T>
std::vector<T> raw_numbers(std::string_view raw) {
  std::vector<T> numbers(raw.size() / sizeof(T));
  std::copy_n(raw.data(), numbers.size() * sizeof(T), reinterpret_cast<char*>(numbers.data()));
  return numbers;
}

Tensor from_raw(const TensorType& type, int code, std::string_view raw) {
  switch (code) {
    case TensorProto::DOUBLE:
      return from_numbers(type, raw_numbers<double>(raw));
    case TensorProto::BFLOAT16:
      return from_bfloat16(type, raw_numbers<std::uint16_t>(raw));
    default:
      return Tensor::from_bytes(type, std::as_bytes(std::span(raw)));
  }
}

Tensor read_tensor(const TensorProto& proto, const WeightsReader& read_weights) try {
  const TensorType type{from_type_code(proto.data_type()),
                        {proto.dims().begin(), proto.dims().end()}};
  const int code = proto.data_type();
  if (proto.data_location() == TensorProto::EXTERNAL) {
    const int size = code == TensorProto::DOUBLE     ? 8
                     : code == TensorProto::BFLOAT16 ? 2
                                                     : size_bytes(type.element);
    return from_raw(type, code,
                    external_bytes(proto, element_count(type.shape) * size, read_weights));
  }
  if (proto.has_raw_data()) {
    return from_raw(type, code, proto.raw_data());
  }
  switch (code) {
    case TensorProto::BFLOAT16:
      return from_bfloat16(type, proto.int32_data());
    case TensorProto::FLOAT:
      return from_numbers(type, proto.float_data());
    case TensorProto::DOUBLE:
      return from_numbers(type, proto.double_data());
    case TensorProto::INT64:
      return from_numbers(type, proto.int64_data());
    default:
      return from_numbers(type, proto.int32_data());
  }
} catch (const ModelError& error) {
  throw ModelError("the tensor '{}': {}", proto.name(), error.what());
}

template <typename Result>
Result tensor_or_unreadable(TensorProto& proto, const WeightsReader& read_weights) {
  if (!find_type(proto.data_type())) {
    return Unreadable{"a tensor of " + type_name(proto.data_type())};
  }
  const Tensor tensor = read_tensor(proto, read_weights);
  std::string().swap(*proto.mutable_raw_data());  // The next tensor reuses pages that are mapped.
  return tensor;
}

File read_graph(pb::GraphProto& graph, const WeightsReader& read_weights);

Attribute read_attribute(pb::AttributeProto& proto, const WeightsReader& read_weights) {
  if (!proto.ref_attr_name().empty()) {
    return Argument{proto.ref_attr_name()};
  }
  switch (proto.type()) {
    case pb::AttributeProto::INT:
      return proto.i();
    case pb::AttributeProto::FLOAT:
      return proto.f();
    case pb::AttributeProto::STRING:
      return proto.s();
    case pb::AttributeProto::INTS:
      return Integers(proto.ints().begin(), proto.ints().end());
    case pb::AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case pb::AttributeProto::TENSOR:
      return tensor_or_unreadable<Attribute>(*proto.mutable_t(), read_weights);
    case pb::AttributeProto::STRINGS:
      return Texts(proto.strings().begin(), proto.strings().end());
    case pb::AttributeProto::GRAPH:
      return std::make_shared<const File>(read_graph(*proto.mutable_g(), read_weights));
    default:
      return Unreadable{"of the kind " + pb::AttributeProto::AttributeType_Name(proto.type())};
  }
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string full_type(const std::string& domain, const std::string& type) {
  return is_standard(domain) ? type : domain + "." + type;
}

// Fields that the installed schema may lack, by their numbers. ONNX 1.7 has no local functions.
constexpr int kNodeOverloadField = 8;
constexpr int kModelFunctionsField = 25;
constexpr int kFunctionNameField = 1;
constexpr int kFunctionInputsField = 4;
constexpr int kFunctionOutputsField = 5;
constexpr int kFunctionNodesField = 7;
constexpr int kFunctionOpsetsField = 9;
constexpr int kFunctionDomainField = 10;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

/// The texts or messages with this number. It steps over all else, so a model's weights cost
/// nothing.
Texts read_field(std::string_view message, int number) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(message.data()), static_cast<int>(message.size()));
  Texts values;
  while (const std::uint32_t tag = stream.ReadTag()) {
    const bool is_wanted = tag == Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED);
    if (!(is_wanted ? Wire::ReadBytes(&stream, &values.emplace_back())
                    : Wire::SkipField(&stream, tag))) {
      throw ModelError("it is not an ONNX model, or it is cut short or damaged");
    }
  }
  return values;
}

std::string read_text_field(std::string_view message, int number) {
  const Texts values = read_field(message, number);
  return values.empty() ? "" : values.back();
}

FileNode read_node(pb::NodeProto& proto, const WeightsReader& read_weights) {
  FileNode node{proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
                full_type(proto.domain(), proto.op_type()),
                {proto.input().begin(), proto.input().end()},
                {proto.output().begin(), proto.output().end()}};
  for (auto& attribute : *proto.mutable_attribute()) {
    node.attributes.emplace(attribute.name(), read_attribute(attribute, read_weights));
  }
  if (!is_standard(proto.domain())) {
    node.overload = read_text_field(proto.SerializeAsString(), kNodeOverloadField);
  }
  return node;
}

void check_port(const pb::ValueInfoProto& proto, bool is_input) {
  const pb::TypeProto& type = proto.type();
  const int code = type.tensor_type().elem_type();
  const bool is_unsaid =
      code == TensorProto::UNDEFINED &&
      (type.has_tensor_type() || type.value_case() == pb::TypeProto::VALUE_NOT_SET);
  if (!find_type(code) && (is_input || !is_unsaid)) {
    throw ModelError("the {} '{}' is {}, which is not supported", is_input ? "input" : "output",
                     proto.name(), type.has_tensor_type() ? type_name(code) : "no tensor");
  }
}

FilePort read_port(const pb::ValueInfoProto& proto) {
  const auto& type = proto.type().tensor_type();
  FilePort port{proto.name(), find_type(type.elem_type())};
  if (type.has_shape()) {
    port.shape.emplace();
    for (const auto& dim : type.shape().dim()) {
      // Some exporters write an open extent as 0 or -1.
      port.shape->push_back(dim.dim_value() > 0 ? dim.dim_value() : kOpenExtent);
      port.symbols.push_back(dim.dim_param());
    }
  }
  return port;
}

template <typename Message>
Message parse_message(std::string_view bytes, std::string_view what) {
  Message message;
  if (std::ssize(bytes) > kMaxFileBytes ||
      !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw ModelError("it is not an ONNX {}, or it is cut short or damaged", what);
  }
  return message;
}

File read_graph(pb::GraphProto& graph, const WeightsReader& read_weights) {
  File file;
  using Initializer = std::variant<Tensor, Unreadable>;
  std::vector<Initializer> tensors(graph.initializer_size());
  parallel_for(std::ssize(tensors), [&](std::int64_t i) {
    tensors[i] = tensor_or_unreadable<Initializer>(*graph.mutable_initializer(static_cast<int>(i)),
                                                   read_weights);
  });
  for (int i = 0; i < graph.initializer_size(); ++i) {
    file.initializers[graph.initializer(i).name()] = std::move(tensors[i]);
  }
  for (const auto& sparse : graph.sparse_initializer()) {
    file.initializers[sparse.values().name()] = Unreadable{"a sparse tensor"};
  }
  for (const auto& input : graph.input()) {
    if (!file.initializers.contains(input.name())) {
      file.inputs.push_back(read_port(input));
    }
  }
  for (const auto& output : graph.output()) {
    file.outputs.push_back(read_port(output));
  }
  for (auto& node : *graph.mutable_node()) {
    file.nodes.push_back(read_node(node, read_weights));
  }
  return file;
}

template <typename Message>
std::vector<Message> read_messages(std::string_view parent, int number) {
  std::vector<Message> messages;
  for (const std::string& bytes : read_field(parent, number)) {
    messages.push_back(parse_message<Message>(bytes, "model"));
  }
  return messages;
}

template <typename Opsets>
std::int64_t read_opset(const Opsets& opsets) {
  std::int64_t version = 0;
  for (const pb::OperatorSetIdProto& opset : opsets) {
    version = is_standard(opset.domain()) ? opset.version() : version;
  }
  return version;
}

LocalFunction read_function(std::string_view bytes, const WeightsReader& read_weights) {
  LocalFunction function{
      full_type(read_text_field(bytes, kFunctionDomainField),
                read_text_field(bytes, kFunctionNameField)),
      {read_opset(read_messages<pb::OperatorSetIdProto>(bytes, kFunctionOpsetsField))}};
  for (const std::string& input : read_field(bytes, kFunctionInputsField)) {
    function.body.inputs.push_back({input});
  }
  for (const std::string& output : read_field(bytes, kFunctionOutputsField)) {
    function.body.outputs.push_back({output});
  }
  for (auto& node : read_messages<pb::NodeProto>(bytes, kFunctionNodesField)) {
    function.body.nodes.push_back(read_node(node, read_weights));
  }
  for (auto& attribute : read_messages<pb::AttributeProto>(bytes, kFunctionDefaultsField)) {
    function.defaults.emplace(attribute.name(), read_attribute(attribute, read_weights));
  }
  function.overload = read_text_field(bytes, kFunctionOverloadField);
  return function;
}

void write_tensor(const Tensor& tensor, TensorProto& proto) {
  proto.set_data_type(static_cast<int>(type_code(tensor.element())));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.mutable_raw_data()->assign(reinterpret_cast<const char*>(tensor.bytes().data()),
                                   tensor.bytes().size());
}

void write_graph(const File& file, pb::GraphProto& graph);

void write_attribute(const Attribute& attribute, pb::AttributeProto& proto) {
  using Proto = pb::AttributeProto;
  constexpr Proto::AttributeType kKinds[] = {
      Proto::INT,    Proto::FLOAT,     Proto::STRING,  Proto::INTS,  Proto::FLOATS,
      Proto::TENSOR, Proto::UNDEFINED, Proto::STRINGS, Proto::GRAPH, Proto::UNDEFINED};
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
    pb::AttributeProto& added = *proto.add_attribute();
    added.set_name(name);
    write_attribute(attribute, added);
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
    TensorProto& proto = *graph.add_initializer();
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
    written.set_name(name);
    write_attribute(attribute, written);
    fields.AddLengthDelimited(kFunctionDefaultsField, written.SerializeAsString());
  }
  pb::OperatorSetIdProto carrier;  // Protobuf 3.12 writes fields only as those of a message.
  carrier.mutable_unknown_fields()->Swap(&fields);
  return carrier.SerializeAsString();
}

}  // namespace

std::vector<const File*> subgraphs_of(const FileNode& node) {
  std::vector<const File*> bodies;
  for (const auto& attribute : node.attributes) {
    if (const auto* body = std::get_if<Subgraph>(&attribute.second)) {
      bodies.push_back(body->get());
    }
  }
  return bodies;
}

File parse_file(std::string_view bytes, const WeightsReader& read_weights) {
  if (bytes.empty()) {
    throw ModelError("the file is empty");
  }
  auto model = parse_message<pb::ModelProto>(bytes, "model");
  pb::GraphProto& graph = *model.mutable_graph();
  if (graph.output_size() == 0 || model.opset_import_size() == 0) {
    throw ModelError("it is not an ONNX model, or it is cut short: it has no {}",
                     graph.output_size() == 0 ? "outputs" : "opset");
  }
  File file = read_graph(graph, read_weights);
  file.opset = read_opset(model.opset_import());
  for (const auto& input : graph.input()) {
    if (!file.initializers.contains(input.name())) {
      check_port(input, true);
    }
  }
  for (const auto& output : graph.output()) {
    check_port(output, false);
  }
  for (const std::string& function : read_field(bytes, kModelFunctionsField)) {
    file.functions.push_back(read_function(function, read_weights));
  }
  for (const auto& entry : model.metadata_props()) {
    file.metadata[entry.key()] = entry.value();
  }
  return file;
}

Tensor parse_tensor(std::string_view bytes) {
  return read_tensor(parse_message<TensorProto>(bytes, "tensor"), {});
}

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

DataType from_type_code(std::int64_t code) {
  if (const std::optional<DataType> type = find_type(code)) {
    return *type;
  }
  throw ModelError("{} is not supported", type_name(code));
}

std::int64_t type_code(DataType type) { return kTypeCodes[static_cast<int>(type)]; }

}  // namespace framejet::onnx
