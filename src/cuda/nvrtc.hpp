#pragma once

#include <string>

#include "cuda/code_cache.hpp"
#include "cuda/source.hpp"

namespace framejet::cuda {

struct CompilerInfo {
  std::string path;
  int major = 0;
  int minor = 0;
};

/// Loads NVRTC on first use, which needs no GPU. Throws DeviceError if NVRTC is missing.
const CompilerInfo& compiler_info();

/// Returns a cubin for `architecture` (90 for an H100). Throws a DeviceError with NVRTC's log if
/// compilation fails. Threads may compile in parallel.
std::string compile(const Source& source, int architecture);

/// The cubin's cache key: source, headers and options. It omits NVRTC's version, so that making a
/// key does not load NVRTC.
std::string compile_key(const Source& source, int architecture);

std::string compile(const Source& source, int architecture, CodeCache& cache);

}  // namespace framejet::cuda
