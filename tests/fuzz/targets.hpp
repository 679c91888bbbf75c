#pragma once

// The fuzz targets, which the regression tests also call. They may throw an Error, but never crash.

#include <string>
#include <string_view>

namespace framejet::test {

/// Parses and imports ONNX or an engine file. Returns the error's message, or an empty one.
std::string try_model(std::string_view bytes);

/// Mutations rarely pass a checksum. So input without an engine file's signature is split at
/// "\n--\n" into the sections target, options, onnx and kernels, which get valid checksums.
std::string try_engine_file(std::string_view bytes);

}  // namespace framejet::test
