// A profiler's side of NVTX, with the numbers of nvtxTypes.h. It prints "<name>" for each range.

#include <cstddef>
#include <cstdint>
#include <cstdio>

namespace {

using Function = void (*)();

struct Callbacks {
  std::size_t bytes;
  int (*get_functions)(int module, Function*** table, unsigned* size);
};

int push(const char* name) { return std::printf("<%s", name); }
int pop() { return std::printf(">"); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjectionNvtx2(const void* (*get_exports)(std::uint32_t)) {
  Function** table = nullptr;
  unsigned size = 0;
  if (static_cast<const Callbacks*>(get_exports(1))->get_functions(1, &table, &size) == 0) {
    return 0;
  }
  *table[9] = reinterpret_cast<Function>(push);
  *table[11] = reinterpret_cast<Function>(pop);
  return 1;
}
