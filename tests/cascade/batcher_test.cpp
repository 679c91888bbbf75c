#include "cascade/batcher.hpp"

#include <gmock/gmock.h>

namespace framejet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class FedBatcher : public testing::Test {
 protected:
  FedBatcher() { batcher.add_producer(); }

  static Batcher<int>::Time at_ms(int ms) {
    return Batcher<int>::Time(std::chrono::milliseconds(ms));
  }

  Batcher<int> batcher{3, std::chrono::milliseconds(10)};
};

TEST_F(FedBatcher, AFullBatchLeavesAtOnceAndTheRestKeepsItsDeadline) {
  for (int item = 1; item <= 4; ++item) {
    batcher.add(this, {item}, at_ms(item));
  }
  EXPECT_THAT(batcher.take(at_ms(4)), ElementsAre(1, 2, 3));
  EXPECT_THAT(batcher.take(at_ms(4)), IsEmpty());
  EXPECT_EQ(batcher.due(), at_ms(14));
}

TEST_F(FedBatcher, APartialBatchLeavesOnItsOldestItemsDeadline) {
  EXPECT_EQ(batcher.due(), std::nullopt);
  batcher.add(this, {1}, at_ms(100));
  batcher.add(this, {2}, at_ms(108));
  EXPECT_THAT(batcher.take(at_ms(109)), IsEmpty());
  EXPECT_THAT(batcher.take(at_ms(110)), ElementsAre(1, 2));
  EXPECT_EQ(batcher.due(), std::nullopt);
}

TEST_F(FedBatcher, APartialBatchLeavesWhenNoMoreCanCome) {
  batcher.add_producer();
  batcher.add(this, {1}, at_ms(0));
  batcher.remove_producer();
  EXPECT_THAT(batcher.take(at_ms(0)), IsEmpty());
  batcher.remove_producer();
  EXPECT_THAT(batcher.take(at_ms(0)), ElementsAre(1));
}

TEST_F(FedBatcher, SourcesTakeTurnsAFrameAtATime) {
  const std::array<char, 2> sources{};
  for (int frame = 1; frame <= 4; ++frame) {
    batcher.add(&sources[0], {frame}, at_ms(0));
  }
  batcher.add(&sources[1], {10, 11, 12}, at_ms(1));
  batcher.add(&sources[1], {20}, at_ms(2));
  EXPECT_THAT(batcher.take(at_ms(2)), ElementsAre(1, 10, 11));
  EXPECT_THAT(batcher.take(at_ms(2)), ElementsAre(12, 2, 20));
  EXPECT_EQ(batcher.due(), at_ms(10));
}

}  // namespace
}  // namespace framejet
