#pragma once

// An ONNX file as plain data, so that protobuf's headers stay in one source file.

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

/// Something that we have no type for. It only matters if a node needs it.
struct Unreadable {
  std::string what;  ///< "a tensor of uint16"
};

/// In a function, stands for an attribute of the node that calls it.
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
  std::string type;                 ///< With its domain in front, unless that is the standard one.
  std::vector<std::string> inputs;  ///< An optional one that is left out has an empty name.
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string overload;  ///< Tells functions of one type apart.
};

std::vector<const File*> subgraphs_of(const FileNode& node);

inline constexpr std::int64_t kOpenExtent = -1;

struct FilePort {
  std::string name;
  std::optional<DataType> element;  ///< The model's own inputs have it.
  std::optional<Shape> shape;
  std::vector<std::string> symbols;  ///< For each axis, the name of an open extent, if it has one.
};

struct LocalFunction;

/// A model, or the body of a subgraph or a function.
struct File {
  std::int64_t opset = 0;
  std::vector<FilePort> inputs;  ///< Without those that have an initializer.
  std::vector<FilePort> outputs;
  std::vector<FileNode> nodes;
  std::map<std::string, std::variant<Tensor, Unreadable>> initializers;
  std::map<std::string, std::string> metadata;
  std::vector<LocalFunction> functions;
};

struct LocalFunction {
  std::string type;  ///< As in FileNode.
  File body;
  Attributes defaults;
  std::string overload;
};

/// Protobuf's limit. A larger model keeps its weights in other files.
inline constexpr std::int64_t kMaxFileBytes = (std::int64_t{1} << 31) - 1;

/// Returns `count` bytes from `offset` of the weights file that a model calls `location`.
/// Several threads call it at once.
using WeightsReader = std::function<std::string(const std::string& location, std::int64_t offset,
                                                std::int64_t count)>;

/// Reads float64 and bfloat16 as float32. Throws a ModelError, without the file's name.
File parse_file(std::string_view bytes, const WeightsReader& read_weights = {});
/// A serialised TensorProto, as in ONNX's test data.
Tensor parse_tensor(std::string_view bytes);
std::string serialize(const File& file);

/// For a code of TensorProto.DataType. Throws a ModelError if we have no such type.
DataType from_type_code(std::int64_t code);
std::int64_t type_code(DataType type);

}  // namespace framejet::onnx
