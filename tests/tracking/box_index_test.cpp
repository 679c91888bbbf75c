#include "tracking/box_index.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "base/geometry.hpp"

namespace framejet {
namespace {

TEST(BoxIndex, FindsJustTheBoxesThatOverlap) {
  std::mt19937 random(2);
  std::vector<Box> boxes(200);
  std::ranges::generate(boxes, [&] {
    const auto x = static_cast<float>(random() % 100);
    const auto y = static_cast<float>(random() % 100);
    return Box{x, y, x + 1 + random() % 30, y + 1 + random() % 30};
  });
  const BoxIndex index(boxes, std::identity());
  for (const Box& area : boxes) {
    std::set<int> found;
    index.for_each_in(area, [&](int number) { found.insert(number); });
    for (int number = 0; number < 200; ++number) {
      ASSERT_EQ(found.contains(number), iou_of(area, boxes[number]) > 0);
    }
  }
}

}  // namespace
}  // namespace framejet
