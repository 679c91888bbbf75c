// Copies a strided tensor to a dense one. The layout is an argument, so one kernel serves all.

/// Mirrors StridedCopyArguments in strided_copy.cpp.
struct Arguments {
  const char* from;
  char* to;
  long long strides[13];  ///< In elements. The fastest axis comes first.
  unsigned extents[13];
  unsigned count;
  int rank;
  int from_bytes;
  int to_bytes;  ///< Differs from `from_bytes` only between float32 and float16.
};

template <typename T>
void move(const char* from, char* to) {
  *reinterpret_cast<T*>(to) = *reinterpret_cast<const T*>(from);
}

extern "C" __global__ void strided_copy(Arguments arguments) {
  const unsigned position = blockIdx.x * blockDim.x + threadIdx.x;
  if (position >= arguments.count) {
    return;
  }
  long long offset = 0;
  unsigned rest = position;
#pragma unroll
  for (int axis = 0; axis < 13; ++axis) {
    if (axis < arguments.rank) {
      offset += rest % arguments.extents[axis] * arguments.strides[axis];
      rest /= arguments.extents[axis];
    }
  }
  const char* from = arguments.from + offset * arguments.from_bytes;
  char* to = arguments.to + static_cast<long long>(position) * arguments.to_bytes;

  if (arguments.from_bytes > arguments.to_bytes) {
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(*reinterpret_cast<const float*>(from)));
    *reinterpret_cast<unsigned short*>(to) = half;
  } else if (arguments.from_bytes < arguments.to_bytes) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(*reinterpret_cast<const unsigned short*>(from)));
    *reinterpret_cast<float*>(to) = value;
  } else if (arguments.to_bytes == 8) {
    move<long long>(from, to);
  } else if (arguments.to_bytes == 4) {
    move<int>(from, to);
  } else if (arguments.to_bytes == 2) {
    move<short>(from, to);
  } else {
    move<char>(from, to);
  }
}
