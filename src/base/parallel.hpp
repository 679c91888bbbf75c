#pragma once

#include <cstdint>
#include <functional>

namespace framejet {

/// Counts the cores in this process's affinity mask, limited by its cgroup's CPU quota.
int usable_cores();

/// Calls `body(i)` for each i in [0, count) on up to usable_cores() threads. If a call throws, no
/// new one starts, and the first exception is rethrown here.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& body);

}  // namespace framejet
