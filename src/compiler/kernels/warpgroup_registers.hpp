#pragma once

#include <algorithm>

namespace framejet {

/// The registers per thread in a Hopper kernel with one producer warpgroup, which gives those that
/// it does not need to the consumers by setmaxnreg.
struct WarpgroupRegisters {
  static constexpr int kProducer = 32;
  static constexpr int kMost = 248;

  int at_launch;
  int consumer;

  WarpgroupRegisters(int consumer_warpgroups, int resident_blocks)
      : at_launch(std::min(512 / resident_blocks / (consumer_warpgroups + 1) / 8 * 8, kMost)),
        consumer(
            std::min(at_launch + (at_launch - kProducer) / consumer_warpgroups / 8 * 8, kMost)) {}
};

}  // namespace framejet
