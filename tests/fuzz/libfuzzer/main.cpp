// FUZZ_TARGET is one of the functions in targets.hpp.

#include <cstdint>
#include <cstdlib>
#include <new>

#include "../targets.hpp"
#include "framejet/log.hpp"

namespace {

// A tiny ONNX file may validly ask for a 1 GB constant, which takes minutes under the sanitizers.
// Failing large allocations keeps the runs quick, and tests the handling of that failure too.
constexpr std::size_t kLargestAllocation = 4 << 20;
thread_local bool is_in_target = false;

}  // namespace

void* operator new(std::size_t bytes) {
  if (is_in_target && bytes > kLargestAllocation) {
    throw std::bad_alloc();
  }
  return std::malloc(bytes);
}

void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  framejet::set_log_level(framejet::LogLevel::kError);
  is_in_target = true;
  framejet::test::FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  is_in_target = false;
  return 0;
}
