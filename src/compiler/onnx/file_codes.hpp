#pragma once

// The numbers by which an ONNX file names its types and fields.

#include <cstdint>
#include <optional>
#include <string>

#include "framejet/tensor.hpp"

namespace framejet::onnx {

// Both take a code of TensorProto.DataType.

/// Float64 and bfloat16 count as float32.
std::optional<DataType> find_type(std::int64_t code);
std::string type_name(std::int64_t code);

// Fields that the installed schema may lack, by their numbers. ONNX 1.7 has no local functions.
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
