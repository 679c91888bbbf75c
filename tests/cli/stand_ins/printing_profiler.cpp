// A profiler's side of NVTX, with the numbers of nvtxTypes.h. It prints "<name>" for each range.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace {

using Function = void (*)();

struct Callbacks {
  std::size_t bytes;
  int (*get_functions)(int module, Function*** table, unsigned* size);
};

thread_local std::vector<std::string> open_ranges;

int push(const char* name) {
  open_ranges.emplace_back(name);
  return 0;
}

/// In one call, so that another thread's range cannot come between.
int pop() {
  std::printf("<%s>", open_ranges.back().c_str());
  open_ranges.pop_back();
  return 0;
}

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
