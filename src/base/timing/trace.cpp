// NVTX has no library of its own any more, and its headers come only with the CUDA toolkit. This is
// the program's side of its interface: a profiler names a library in the environment, and that one
// fills in tables of functions.

#include "base/timing/trace.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdlib>

namespace framejet {
namespace {

using NvtxFunction = void (*)();

// The numbers of nvtxTypes.h.
constexpr int kNvtxModules = 7;
constexpr int kNvtxFunctionsInModule = 16;
constexpr int kNvtxCore = 1;
constexpr int kNvtxPush = 9;
constexpr int kNvtxPop = 11;

struct NvtxModule {
  std::array<NvtxFunction, kNvtxFunctionsInModule> functions{};
  std::array<NvtxFunction*, kNvtxFunctionsInModule + 1> addresses{};  ///< Null at both ends.
};

NvtxModule& nvtx_module(int number) {
  static std::array<NvtxModule, kNvtxModules> modules;
  return modules[number];
}

int get_nvtx_functions(int number, NvtxFunction*** table, unsigned* size) {
  if (number < 1 || number >= kNvtxModules) {
    return 0;
  }
  NvtxModule& module = nvtx_module(number);
  for (int i = 1; i < kNvtxFunctionsInModule; ++i) {
    module.addresses[i] = &module.functions[i];
  }
  if (table != nullptr) {
    *table = module.addresses.data();
  }
  if (size != nullptr) {
    *size = kNvtxFunctionsInModule;
  }
  return 1;
}

const void* get_nvtx_exports(std::uint32_t which) {
  static constexpr struct Callbacks {
    std::size_t bytes = sizeof(Callbacks);
    decltype(&get_nvtx_functions) get_functions = get_nvtx_functions;
  } kCallbacks;
  static constexpr struct Version {
    std::size_t bytes = sizeof(Version);
    std::uint32_t version = 3;
    std::uint32_t reserved = 0;
    void (*set_profilers_version)(std::uint32_t) = [](std::uint32_t) {};
  } kVersion;
  const void* exports[] = {nullptr, &kCallbacks, nullptr, &kVersion};
  return which < std::size(exports) ? exports[which] : nullptr;
}

struct Profiler {
  int (*push)(const char*) = nullptr;
  int (*pop)() = nullptr;
};

Profiler attach_profiler() {
  const char* path = std::getenv("NVTX_INJECTION64_PATH");
  void* library = path != nullptr ? dlopen(path, RTLD_LAZY) : nullptr;
  void* entry = library != nullptr ? dlsym(library, "InitializeInjectionNvtx2") : nullptr;
  using Initialize = int (*)(decltype(&get_nvtx_exports));
  if (entry == nullptr || reinterpret_cast<Initialize>(entry)(get_nvtx_exports) == 0) {
    return {};
  }
  const auto& functions = nvtx_module(kNvtxCore).functions;
  if (functions[kNvtxPush] == nullptr || functions[kNvtxPop] == nullptr) {
    return {};
  }
  return {reinterpret_cast<int (*)(const char*)>(functions[kNvtxPush]),
          reinterpret_cast<int (*)()>(functions[kNvtxPop])};
}

const Profiler& profiler() {
  static const Profiler kProfiler = attach_profiler();
  return kProfiler;
}

}  // namespace

TraceRange::TraceRange(const char* name) {
  if (profiler().push != nullptr) {
    profiler().push(name);
  }
}

TraceRange::~TraceRange() {
  if (profiler().pop != nullptr) {
    profiler().pop();
  }
}

}  // namespace framejet
