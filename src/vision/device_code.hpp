#pragma once

#include <span>
#include <string>

#include "cuda/gpu.hpp"
#include "cuda/source.hpp"

namespace framejet {

/// This folder's .cuh files. The build defines it.
std::span<const cuda::Header> vision_device_headers();

/// Machine code for `gpu`, from its cache if it is there. An engine file takes it from that cache.
std::string machine_code(const cuda::Source& source, const cuda::Gpu& gpu);

}  // namespace framejet
