#pragma once

#include <span>
#include <string>

namespace framejet::cuda {

/// A .cuh file that is embedded in the library, named by its path below src/.
struct Header {
  const char* name;
  const char* text;
};

/// One translation unit for NVRTC. Only `headers` can be included, not the standard library.
/// Functions are `__device__` by default.
struct Source {
  std::string text;
  std::span<const Header> headers;
};

}  // namespace framejet::cuda
