// An LD_PRELOAD library that simulates a name server that never answers. It sends no queries.

#include <unistd.h>

#include <cstdio>

extern "C" int getaddrinfo() {
  std::fputs("the resolver hangs\n", stderr);
  while (true) {
    pause();
  }
}
