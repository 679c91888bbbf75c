#include <google/protobuf/io/coded_stream.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>

#include "base/dispatch.hpp"
#include "base/parallel.hpp"
#include "base/text/strings.hpp"
#include "compiler/onnx/file.hpp"
#include "compiler/onnx/file_codes.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {
namespace {

namespace pb = ::onnx;
using pb::TensorProto;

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
  std::string().swap(*proto.mutable_raw_data());  // Frees the copy, to limit peak memory.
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

/// Protobuf's wire types: the low three bits of a tag. ONNX does not use groups.
enum WireType : std::uint32_t { kVarint = 0, kEightBytes = 1, kLengthAndBytes = 2, kFourBytes = 5 };

/// Consumes one field's value, and copies it into `bytes` unless that is null. False if malformed.
bool take_value(google::protobuf::io::CodedInputStream& stream, std::uint32_t type,
                std::string* bytes) {
  std::uint64_t number = 0;
  int length = 0;
  switch (type) {
    case kVarint:
      return stream.ReadVarint64(&number);
    case kEightBytes:
      return stream.Skip(8);
    case kFourBytes:
      return stream.Skip(4);
    case kLengthAndBytes:
      return stream.ReadVarintSizeAsInt(&length) &&
             (bytes != nullptr ? stream.ReadString(bytes, length) : stream.Skip(length));
    default:
      return false;
  }
}

/// The values of protobuf field `number`, a string or message. Other fields are skipped uncopied.
Texts read_field(std::string_view message, std::uint32_t number) {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(message.data()), static_cast<int>(message.size()));
  Texts values;
  while (const std::uint32_t tag = stream.ReadTag()) {
    std::string* value = tag == (number << 3 | kLengthAndBytes) ? &values.emplace_back() : nullptr;
    if (!take_value(stream, tag & 7, value)) {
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
  const bool is_untyped =
      code == TensorProto::UNDEFINED &&
      (type.has_tensor_type() || type.value_case() == pb::TypeProto::VALUE_NOT_SET);
  if (!find_type(code) && (is_input || !is_untyped)) {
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
      // Some exporters write a dynamic dimension as 0 or -1.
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

}  // namespace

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

}  // namespace framejet::onnx
