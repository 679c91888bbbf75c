// Preloaded, it stands for a name server that never answers. It asks none.

#include <unistd.h>

#include <cstdio>

extern "C" int getaddrinfo() {
  std::fputs("the resolver hangs\n", stderr);
  while (true) {
    pause();
  }
}
