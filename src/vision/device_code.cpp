#include "vision/device_code.hpp"

#include "cuda/compiler.hpp"

namespace framejet {

std::string machine_code(const cuda::Source& source, const cuda::Gpu& gpu) {
  static DiskCache cache;  // One for all kernels, so that its trouble is reported once.
  return cuda::compile(source, gpu.info().architecture, cache);
}

}  // namespace framejet
