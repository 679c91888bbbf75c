#include "cuda/nvrtc.hpp"

#include <memory>
#include <vector>

#include "base/library.hpp"
#include "cuda/toolkit.hpp"
#include "framejet/error.hpp"

namespace framejet::cuda {
namespace {

struct NvrtcProgram;

/// Every function returns 0 for success.
struct Nvrtc {
  CompilerInfo info;
  int (*version)(int* major, int* minor);
  const char* (*error_string)(int status);
  int (*create)(NvrtcProgram** program, const char* text, const char* name, int header_count,
                const char* const* headers, const char* const* header_names);
  int (*destroy)(NvrtcProgram** program);
  int (*compile)(NvrtcProgram* program, int option_count, const char* const* options);
  int (*log_size)(NvrtcProgram* program, std::size_t* bytes);
  int (*log)(NvrtcProgram* program, char* text);
  int (*cubin_size)(NvrtcProgram* program, std::size_t* bytes);
  int (*cubin)(NvrtcProgram* program, char* code);
};

Nvrtc load_nvrtc() {
  const Library library = Library::open("NVRTC, NVIDIA's run-time compiler",
                                        versioned_toolkit_paths("cuda_nvrtc", "libnvrtc.so"),
                                        install_hint("cuda_nvrtc"));
  Nvrtc api{{library.path()}};
  library.bind(api.version, "nvrtcVersion");
  library.bind(api.error_string, "nvrtcGetErrorString");
  library.bind(api.create, "nvrtcCreateProgram");
  library.bind(api.destroy, "nvrtcDestroyProgram");
  library.bind(api.compile, "nvrtcCompileProgram");
  library.bind(api.log_size, "nvrtcGetProgramLogSize");
  library.bind(api.log, "nvrtcGetProgramLog");
  library.bind(api.cubin_size, "nvrtcGetCUBINSize");
  library.bind(api.cubin, "nvrtcGetCUBIN");
  api.version(&api.info.major, &api.info.minor);
  // NVRTC loads its builtins by file name, and version 13 does not search its own folder.
  library.load_neighbour(fmt::format("libnvrtc-builtins.so.{}.{}", api.info.major, api.info.minor));
  return api;
}

const Nvrtc& nvrtc() {
  static const Nvrtc kNvrtc = load_nvrtc();
  return kNvrtc;
}

void check_nvrtc(int status) {
  if (status != 0) {
    throw DeviceError("NVRTC failed: {}", nvrtc().error_string(status));
  }
}

std::vector<std::string> options_for(int architecture) {
  // wgmma needs the architecture-specific target sm_90a.
  const char* suffix = architecture == 90 ? "a" : "";
  return {fmt::format("--gpu-architecture=sm_{}{}", architecture, suffix), "--std=c++20",
          "-default-device"};
}

struct DestroyProgram {
  void operator()(NvrtcProgram* program) const { nvrtc().destroy(&program); }
};
using Program = std::unique_ptr<NvrtcProgram, DestroyProgram>;

Program create_program(const Source& source) {
  std::vector<const char*> texts;
  std::vector<const char*> names;
  for (const Header& header : source.headers) {
    texts.push_back(header.text);
    names.push_back(header.name);
  }
  NvrtcProgram* program = nullptr;
  check_nvrtc(nvrtc().create(&program, source.text.c_str(), "kernel.cu",
                             static_cast<int>(texts.size()), texts.data(), names.data()));
  return Program(program);
}

template <typename GetSize, typename GetBytes>
std::string read_result(const Program& program, GetSize get_size, GetBytes get_bytes) {
  std::size_t size = 0;
  check_nvrtc(get_size(program.get(), &size));
  std::string bytes(size, '\0');
  check_nvrtc(get_bytes(program.get(), bytes.data()));
  return bytes;
}

}  // namespace

const CompilerInfo& compiler_info() { return nvrtc().info; }

std::string compile(const Source& source, int architecture) {
  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> arguments;
  arguments.reserve(options.size());
  for (const std::string& option : options) {
    arguments.push_back(option.c_str());
  }
  const Program program = create_program(source);
  if (nvrtc().compile(program.get(), static_cast<int>(arguments.size()), arguments.data()) != 0) {
    throw DeviceError("NVRTC {}.{} cannot compile a kernel for sm_{}: {}", compiler_info().major,
                      compiler_info().minor, architecture,
                      read_result(program, nvrtc().log_size, nvrtc().log).c_str());
  }
  return read_result(program, nvrtc().cubin_size, nvrtc().cubin);
}

std::string compile_key(const Source& source, int architecture) {
  std::string key = "kernel";
  for (const std::string& option : options_for(architecture)) {
    key += ' ' + option;
  }
  for (const Header& header : source.headers) {
    key += ' ' + content_hash(header.text);
  }
  return key + '\n' + source.text;
}

std::string compile(const Source& source, int architecture, CodeCache& cache) {
  const std::string key = compile_key(source, architecture);
  if (std::optional<std::string> cached = cache.load(key)) {
    return *std::move(cached);
  }
  std::string code = compile(source, architecture);
  cache.store(key, code);
  return code;
}

}  // namespace framejet::cuda
