#pragma once

// An ONNX file as plain structs, which keeps protobuf's headers out of the importer and exporter.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet::onnx {

using Integers = std::vector<std::int64_t>;
using Texts = std::vector<std::string>;

/// A tensor or attribute of an unsupported type. It is an error only if a node uses it.
struct Unreadable {
  std::string what;  ///< For messages, such as "a tensor of uint16".
};

/// In a function's body, a reference to an attribute of the calling node (ref_attr_name).
struct Argument {
  std::string name;
};

struct File;
using Subgraph = std::shared_ptr<const File>;

using Attribute = std::variant<std::int64_t, float, std::string, Integers, std::vector<float>,
                               Tensor, Unreadable, Texts, Subgraph, Argument>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct FileNode {
  std::string name;
  std::string type;                 ///< "Conv", or "domain.Type" outside the standard domain.
  std::vector<std::string> inputs;  ///< An omitted optional input has an empty name.
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string overload;  ///< Selects among functions of the same type.
};

std::vector<const File*> subgraphs_of(const FileNode& node);

inline constexpr std::int64_t kOpenExtent = -1;

struct FilePort {
  std::string name;
  std::optional<DataType> element;  ///< Always set for the main graph's inputs.
  std::optional<Shape> shape;
  std::vector<std::string> symbols;  ///< Each axis's symbolic name (dim_param), or "".
};

struct LocalFunction;

/// A model, or the body of a subgraph or a function.
struct File {
  std::int64_t opset = 0;
  std::vector<FilePort> inputs;  ///< Excludes inputs that have an initializer.
  std::vector<FilePort> outputs;
  std::vector<FileNode> nodes;
  std::map<std::string, std::variant<Tensor, Unreadable>> initializers;
  std::map<std::string, std::string> metadata;
  std::vector<LocalFunction> functions;
};

struct LocalFunction {
  std::string type;  ///< In the form of FileNode::type.
  File body;
  Attributes defaults;
  std::string overload;
};

/// Protobuf's message size limit. A larger model keeps its weights in external data files.
inline constexpr std::int64_t kMaxFileBytes = (std::int64_t{1} << 31) - 1;

/// Reads `count` bytes at `offset` of the external data file `location`. It must be thread-safe.
using WeightsReader = std::function<std::string(const std::string& location, std::int64_t offset,
                                                std::int64_t count)>;

/// Reads float64 and bfloat16 tensors as float32. Throws a ModelError that does not name the file.
File parse_file(std::string_view bytes, const WeightsReader& read_weights = {});
/// Parses a serialised TensorProto, as found in ONNX's test data.
Tensor parse_tensor(std::string_view bytes);
std::string serialize(const File& file);

/// Converts a TensorProto.DataType code. Throws a ModelError for an unsupported type.
DataType from_type_code(std::int64_t code);
std::int64_t type_code(DataType type);

}  // namespace framejet::onnx
