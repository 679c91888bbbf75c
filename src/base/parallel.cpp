#include "base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

#include "base/tensor/layout.hpp"

namespace framejet {

int usable_cores() {
  cpu_set_t allowed;
  std::int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : static_cast<int>(std::thread::hardware_concurrency());
  std::int64_t quota_us = 0;
  std::int64_t period_us = 0;
  // Without a quota the file starts with "max", so the extraction fails.
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota_us >> period_us && period_us > 0) {
    cores = std::min(cores, divide_up(quota_us, period_us));
  }
  return static_cast<int>(std::max<std::int64_t>(cores, 1));
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& body) {
  static const int kCores = usable_cores();
  std::atomic<std::int64_t> next = 0;
  std::exception_ptr failure;
  std::once_flag failed;
  const auto work = [&] {
    try {
      for (std::int64_t i = next++; i < count; i = next++) {
        body(i);
      }
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (std::int64_t i = 1; i < std::min<std::int64_t>(kCores, count); ++i) {
      helpers.emplace_back(work);
    }
    work();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace framejet
