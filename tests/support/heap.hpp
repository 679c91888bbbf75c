#pragma once

#include <malloc.h>

#include <cstddef>

namespace framejet {

inline std::size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

}  // namespace framejet
