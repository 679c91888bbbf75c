#pragma once

#include <span>
#include <string>

#include "compiler/onnx/import.hpp"

namespace framejet {

/// The operators of the shared libraries at `paths`. Where two define the same, the first counts.
/// Throws a ModelError that names a file that is no plugin, or one of another version.
onnx::FindCustom load_plugins(std::span<const std::string> paths);

}  // namespace framejet
