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

/// Machine code for `gpu`, from its cache if it is there. An engine file takes it from that cache.
std::string machine_code(const cuda::Source& source, const cuda::Gpu& gpu);

}  // namespace framejet
