#pragma once

#include <span>
#include <string>

#include "compiler/onnx/import.hpp"

namespace framejet {

/// Loads the plugin libraries at `paths`. If two define the same operator, the first wins. Throws a
/// ModelError that names any file that is not a plugin, or that has another ABI version.
onnx::FindCustom load_plugins(std::span<const std::string> paths);

}  // namespace framejet
