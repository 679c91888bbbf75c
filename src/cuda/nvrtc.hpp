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

/// Loads NVRTC on first use. It needs no GPU. Throws DeviceError if it is not installed.
const CompilerInfo& compiler_info();

/// Machine code for GPUs of `architecture` (90 for an H100). Throws a DeviceError with the
/// compiler's log if the source is wrong. Threads compile in parallel.
std::string compile(const Source& source, int architecture);

/// All that decides the machine code: source, headers, options and architecture. It does not
/// load NVRTC, and leaves out its version.
std::string compile_key(const Source& source, int architecture);

/// The same as compile, unless `cache` has it already.
std::string compile(const Source& source, int architecture, CodeCache& cache);

}  // namespace framejet::cuda
