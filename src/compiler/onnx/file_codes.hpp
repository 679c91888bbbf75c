#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "framejet/tensor.hpp"

namespace framejet::onnx {

/// Converts a TensorProto.DataType code, if supported. Float64 and bfloat16 become float32.
std::optional<DataType> find_type(std::int64_t code);
std::string type_name(std::int64_t code);

// These fields are accessed by number, because ONNX 1.7's schema has no local functions.
inline constexpr int kNodeOverloadField = 8;
inline constexpr int kModelFunctionsField = 25;
inline constexpr int kFunctionNameField = 1;
inline constexpr int kFunctionInputsField = 4;
inline constexpr int kFunctionOutputsField = 5;
inline constexpr int kFunctionNodesField = 7;
inline constexpr int kFunctionOpsetsField = 9;
inline constexpr int kFunctionDomainField = 10;
inline constexpr int kFunctionDefaultsField = 11;
inline constexpr int kFunctionOverloadField = 13;

}  // namespace framejet::onnx
