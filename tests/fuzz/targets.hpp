#pragma once

// What the fuzzers call, and the tests of their findings. Each may end in an Error, and in nothing
// worse.

#include <string>
#include <string_view>

namespace framejet::test {

/// Parses and imports ONNX or an engine file. Returns the error's message, or an empty one.
std::string try_model(std::string_view bytes);

/// A mutation rarely gets past a checksum. So unless `bytes` start as an engine file does, they are
/// taken for its sections, with "\n--\n" between them: target, options, onnx and kernels.
std::string try_engine_file(std::string_view bytes);

}  // namespace framejet::test
