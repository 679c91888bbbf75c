#pragma once

#include <span>
#include <string>

#include "cuda/gpu.hpp"
#include "cuda/source.hpp"

namespace framejet {

// Each module's .cuh files. The build defines these functions.
std::span<const cuda::Header> preprocess_device_headers();
std::span<const cuda::Header> tasks_device_headers();
std::span<const cuda::Header> inference_device_headers();

/// Compiles `source` for `gpu`, or finds it in the cache, and marks it for engine files to include.
std::string machine_code(const cuda::Source& source, const cuda::Gpu& gpu);

}  // namespace framejet
