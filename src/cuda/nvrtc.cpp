#include "cuda/nvrtc.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/library.hpp"
#include "cuda/toolkit.hpp"
#include "framejet/error.hpp"

namespace framejet::cuda {
namespace {

struct NvrtcProgram;

/// Every function returns 0 for success.
struct Nvrtc {
  /// One of a program's results, as the pair of functions that give its size and its bytes.
  struct Result {
    int (*size)(NvrtcProgram* program, std::size_t* bytes);
    int (*read)(NvrtcProgram* program, char* bytes);
  };

  explicit Nvrtc(const Library& library) : info{library.path()} {
    library.bind(version, "nvrtcVersion");
    library.bind(architecture_count, "nvrtcGetNumSupportedArchs");
    library.bind(architectures, "nvrtcGetSupportedArchs");
    library.bind(error_string, "nvrtcGetErrorString");
    library.bind(create, "nvrtcCreateProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(compile, "nvrtcCompileProgram");
    library.bind(log.size, "nvrtcGetProgramLogSize");
    library.bind(log.read, "nvrtcGetProgramLog");
    library.bind(cubin.size, "nvrtcGetCUBINSize");
    library.bind(cubin.read, "nvrtcGetCUBIN");
    library.bind(ptx.size, "nvrtcGetPTXSize");
    library.bind(ptx.read, "nvrtcGetPTX");
    version(&info.major, &info.minor);
  }

  void check(int status) const {
    if (status != 0) {
      throw DeviceError("NVRTC failed: {}", error_string(status));
    }
  }

  bool supports(int architecture) const {
    int count = 0;
    check(architecture_count(&count));
    std::vector<int> numbers(count);
    check(architectures(numbers.data()));
    return std::ranges::count(numbers, architecture) > 0;
  }

  CompilerInfo info;
  int (*version)(int* major, int* minor) = nullptr;
  int (*architecture_count)(int* count) = nullptr;
  int (*architectures)(int* numbers) = nullptr;
  const char* (*error_string)(int status) = nullptr;
  int (*create)(NvrtcProgram** program, const char* text, const char* name, int header_count,
                const char* const* headers, const char* const* header_names) = nullptr;
  int (*destroy)(NvrtcProgram** program) = nullptr;
  int (*compile)(NvrtcProgram* program, int option_count, const char* const* options) = nullptr;
  Result log{};
  Result cubin{};
  Result ptx{};
};

Nvrtc load_nvrtc(int architecture) {
  const auto check_architecture = [&](const Library& library) {
    if (const Nvrtc api(library); !api.supports(architecture)) {
      const Architecture& known = architecture_of(architecture);
      throw DeviceError("{} is version {}.{}, but sm_{} needs {}", api.info.path, api.info.major,
                        api.info.minor, architecture,
                        known.number == architecture ? fmt::format("{} or later", known.min_nvrtc)
                                                     : "a later one");
    }
  };
  const Library library = Library::open("NVRTC, NVIDIA's run-time compiler",
                                        versioned_toolkit_paths("cuda_nvrtc", "libnvrtc.so"),
                                        install_hint("cuda_nvrtc"), check_architecture);
  Nvrtc api(library);
  // NVRTC loads its builtins by file name, and version 13 does not search its own folder.
  library.load_neighbour(fmt::format("libnvrtc-builtins.so.{}.{}", api.info.major, api.info.minor));
  return api;
}

const Nvrtc& nvrtc_for(int architecture) {
  static std::mutex mutex;
  // Never destroyed, since a thread that a caller left behind may compile while the process ends.
  static auto& loaded = *new std::map<int, Nvrtc>;
  const std::scoped_lock lock(mutex);
  if (!loaded.contains(architecture)) {
    loaded.emplace(architecture, load_nvrtc(architecture));
  }
  return loaded.at(architecture);
}

std::vector<std::string> options_for(const GpuInfo& gpu) {
  return {fmt::format("--gpu-architecture={}_{}{}", gpu.is_emulated ? "compute" : "sm",
                      gpu.architecture, gpu.traits().has_wgmma ? "a" : ""),
          "--std=c++20", "-default-device"};
}

/// A source that NVRTC has compiled.
class Program {
 public:
  Program(const Source& source, const GpuInfo& gpu, const char* further_option = nullptr)
      : api_(nvrtc_for(gpu.architecture)), program_(create(source), Destroy{&api_}) {
    const std::vector<std::string> options = options_for(gpu);
    std::vector<const char*> arguments;
    std::ranges::transform(options, std::back_inserter(arguments), &std::string::c_str);
    // NVRTC parses one source at a time, which limits a build on many cores. --minimal shortens its
    // built-in header and gives the same machine code, so compile_key leaves it out.
    if (std::pair(api_.info.major, api_.info.minor) >= std::pair(12, 4)) {
      arguments.push_back("--minimal");
    }
    if (further_option != nullptr) {
      arguments.push_back(further_option);
    }
    if (api_.compile(program_.get(), static_cast<int>(arguments.size()), arguments.data()) != 0) {
      throw DeviceError("NVRTC {}.{} cannot compile a kernel for sm_{}: {}", api_.info.major,
                        api_.info.minor, gpu.architecture, log().c_str());
    }
  }

  // The texts end in a null character, which the driver needs in PTX.
  std::string log() const { return read(api_.log); }
  std::string ptx() const { return read(api_.ptx); }
  std::string cubin() const { return read(api_.cubin); }

 private:
  struct Destroy {
    const Nvrtc* api;
    void operator()(NvrtcProgram* program) const { api->destroy(&program); }
  };

  NvrtcProgram* create(const Source& source) const {
    std::vector<const char*> texts;
    std::vector<const char*> names;
    for (const Header& header : source.headers) {
      texts.push_back(header.text);
      names.push_back(header.name);
    }
    NvrtcProgram* program = nullptr;
    api_.check(api_.create(&program, source.text.c_str(), "kernel.cu",
                           static_cast<int>(texts.size()), texts.data(), names.data()));
    return program;
  }

  std::string read(const Nvrtc::Result& result) const {
    std::size_t size = 0;
    api_.check(result.size(program_.get(), &size));
    std::string bytes(size, '\0');
    api_.check(result.read(program_.get(), bytes.data()));
    return bytes;
  }

  const Nvrtc& api_;
  std::unique_ptr<NvrtcProgram, Destroy> program_;
};

}  // namespace

const CompilerInfo& compiler_info(int architecture) { return nvrtc_for(architecture).info; }

std::string compile(const Source& source, const GpuInfo& gpu) {
  const Program program(source, gpu);
  return gpu.is_emulated ? program.ptx() : program.cubin();
}

std::string compile_key(const Source& source, const GpuInfo& gpu) {
  std::string key = "kernel";
  for (const std::string& option : options_for(gpu)) {
    key += ' ' + option;
  }
  for (const Header& header : source.headers) {
    key += ' ' + content_hash(header.text);
  }
  return key + '\n' + source.text;
}

std::string compile(const Source& source, const GpuInfo& gpu, CodeCache& cache) {
  const std::string key = compile_key(source, gpu);
  if (std::optional<std::string> cached = cache.load(key)) {
    return *std::move(cached);
  }
  std::string code = compile(source, gpu);
  cache.store(key, code);
  return code;
}

bool spills_registers(const Source& source, const GpuInfo& gpu) {
  const Program program(source, gpu, "--ptxas-options=--warn-on-spills");
  return program.log().find("spilled to local memory") != std::string::npos;
}

}  // namespace framejet::cuda
