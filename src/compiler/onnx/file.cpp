#include "compiler/onnx/file.hpp"

#include <algorithm>

#include "compiler/onnx/file_codes.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {
namespace {

// TensorProto.DataType codes, in the order of DataType.
constexpr int kTypeCodes[] = {1, 10, 3, 2, 6, 7, 9};
constexpr int kFloat64Code = 11;
constexpr int kBfloat16Code = 16;

}  // namespace

std::optional<DataType> find_type(std::int64_t code) {
  const bool is_other_float = code == kFloat64Code || code == kBfloat16Code;
  const int* found = std::ranges::find(kTypeCodes, is_other_float ? kTypeCodes[0] : code);
  return found == std::end(kTypeCodes) ? std::nullopt
                                       : std::optional(static_cast<DataType>(found - kTypeCodes));
}

std::string type_name(std::int64_t code) {
  // The installed ONNX schema may be older than the file, and lack the newer names.
  constexpr std::string_view kNames[] = {
      "no type",        "float32",    "uint8",          "int8",       "uint16",    "int16",
      "int32",          "int64",      "string",         "bool",       "float16",   "float64",
      "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
      "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
      "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
  return code >= 0 && code < std::ssize(kNames) ? std::string(kNames[code])
                                                : fmt::format("type {}", code);
}

std::vector<const File*> subgraphs_of(const FileNode& node) {
  std::vector<const File*> bodies;
  for (const auto& attribute : node.attributes) {
    if (const auto* body = std::get_if<Subgraph>(&attribute.second)) {
      bodies.push_back(body->get());
    }
  }
  return bodies;
}

DataType from_type_code(std::int64_t code) {
  if (const std::optional<DataType> type = find_type(code)) {
    return *type;
  }
  throw ModelError("{} is not supported", type_name(code));
}

std::int64_t type_code(DataType type) { return kTypeCodes[static_cast<int>(type)]; }

}  // namespace framejet::onnx
