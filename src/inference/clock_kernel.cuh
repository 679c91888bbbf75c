#pragma once

extern "C" __global__ void read_clock(unsigned long long* nanoseconds) {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  *nanoseconds = now;
}
