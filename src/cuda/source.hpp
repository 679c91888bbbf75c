#pragma once

#include <span>
#include <string>

namespace framejet::cuda {

/// A .cuh file that is embedded in the library, named by its path below src/.
struct Header {
  const char* name;
  const char* text;
};

/// One translation unit for NVRTC. Nothing but `headers` can be included, not even the standard
/// library, and functions are device functions unless they say otherwise.
struct Source {
  std::string text;
  std::span<const Header> headers;
};

}  // namespace framejet::cuda
