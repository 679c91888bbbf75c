#include "base/timing/latency_histogram.hpp"

#include <gtest/gtest.h>

#include <limits>

namespace framejet::test {
namespace {

// A paced frame may finish just before it was due, which gives a negative latency.
TEST(LatencyHistogram, ThoseOutOfRangeCountAsTheShortestOrTheLongest) {
  LatencyHistogram latencies;
  for (const double seconds : {-0.002, 0.0, std::numeric_limits<double>::quiet_NaN(), 1e9}) {
    latencies.add(seconds);
  }
  EXPECT_DOUBLE_EQ(latencies.quantile_ms(0.75), 0.001);
  EXPECT_GT(latencies.quantile_ms(1), 60e3);
}

}  // namespace
}  // namespace framejet::test
