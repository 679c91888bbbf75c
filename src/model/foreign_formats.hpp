#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace framejet {

/// If the file has an unsupported format, such as PyTorch's or TensorRT's, says how to convert it.
std::optional<std::string_view> explain_foreign_format(const std::string& path);

}  // namespace framejet
