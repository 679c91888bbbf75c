#pragma once

#include <string>

#include "cuda/gpu.hpp"
#include "cuda/source.hpp"

namespace framejet {

/// Compiles `source` for `gpu`, or finds it in the cache, and marks it for engine files to include.
std::string machine_code(const cuda::Source& source, const cuda::Gpu& gpu);

}  // namespace framejet
