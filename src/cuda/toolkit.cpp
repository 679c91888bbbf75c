#include "cuda/toolkit.hpp"

#include <cstdlib>

#include "cuda/gpu.hpp"
#include "framejet/error.hpp"

namespace framejet::cuda {
namespace {

/// A driver runs code from its own major version of CUDA and older ones, but not from a newer one.
int newest_usable_major() {
  try {
    return driver_version() / 1000;
  } catch (const DeviceError&) {
    return 13;
  }
}

}  // namespace

std::vector<std::string> toolkit_paths(const std::string& file) {
  std::vector<std::string> paths{file};
  if (const char* toolkit = std::getenv("CUDA_HOME")) {
    paths.push_back(fmt::format("{}/lib64/{}", toolkit, file));
  }
  paths.push_back("/usr/local/cuda/lib64/" + file);
  return paths;
}

std::vector<std::string> versioned_toolkit_paths(std::string_view stem) {
  std::vector<std::string> paths;
  for (int major = newest_usable_major(); major >= 12; --major) {
    const std::vector<std::string> more = toolkit_paths(fmt::format("{}.{}", stem, major));
    paths.insert(paths.end(), more.begin(), more.end());
  }
  return paths;
}

}  // namespace framejet::cuda
