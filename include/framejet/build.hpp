#pragma once

#include <cstdint>
#include <string>

#include "framejet/engine_options.hpp"

namespace framejet {

/// What `build_engine_file` wrote.
struct BuildSummary {
  std::string gpu;  ///< The GPU's name. Empty if there was none: the file then has no kernels.
  int batch = 0;    ///< The largest batch size that the kernels were tuned for.
  std::int64_t bytes = 0;
};

/// Compiles and tunes `model`, and writes an engine file, which is accepted wherever a model is. On
/// the same kind of GPU the file starts without NVRTC; on any other device it is compiled again.
/// `path` is replaced atomically, and only if it is an engine file other than `model`.
BuildSummary build_engine_file(const std::string& model, const std::string& path,
                               const EngineOptions& options = {});

}  // namespace framejet
