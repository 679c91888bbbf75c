#pragma once

// The .fje format, which docs/engines.md describes. Every later release must read what this writes.

#include <optional>
#include <string>
#include <string_view>

#include "base/prebuilt.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

struct EngineFile {
  std::string_view onnx;  ///< With its weights and metadata.
  /// Without a device or a memory limit. The plugins are only names, for messages.
  EngineOptions options;
  BuildTarget target;
  CacheEntries entries;
  bool lost_kernels = false;  ///< They were damaged or cut off, so there is no target and no entry.
  std::string_view calibration;  ///< In the form of our own files, or empty.
};

bool is_engine_file(std::string_view bytes);

/// The result points into `bytes`. Throws a ModelError, without the file's name, unless the model
/// and its options are whole.
EngineFile parse_engine_file(std::string_view bytes);
std::string serialize(const EngineFile& file);

/// From the first kBuildTargetBytes of a file. Empty unless they are an engine file's, with a
/// target.
std::optional<BuildTarget> parse_build_target(std::string_view head);
inline constexpr int kBuildTargetBytes = 4096;

}  // namespace framejet
