#include "cuda/machine_code.hpp"

#include "cuda/nvrtc.hpp"

namespace framejet {

std::string machine_code(const cuda::Source& source, const cuda::Gpu& gpu) {
  const int architecture = gpu.info().architecture;
  std::string code = cuda::compile(source, architecture, gpu.code_cache());
  gpu.code_cache().keep(cuda::compile_key(source, architecture), code);
  return code;
}

}  // namespace framejet
