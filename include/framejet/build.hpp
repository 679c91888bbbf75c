#pragma once

#include <cstdint>
#include <string>

#include "framejet/engine_options.hpp"

namespace framejet {

struct BuildSummary {
  std::string gpu;  ///< Empty if there was none, so that the file holds no kernels.
  int batch = 0;    ///< The largest that its kernels were chosen for.
  std::int64_t bytes = 0;
};

/// Compiles and tunes `model`, and writes an engine file, which works wherever a model does. On
/// that kind of GPU it starts without NVRTC; anywhere else it rebuilds itself. `path` is replaced
/// in one step, and only if it is an engine file other than `model`.
BuildSummary build_engine_file(const std::string& model, const std::string& path,
                               const EngineOptions& options = {});

}  // namespace framejet
