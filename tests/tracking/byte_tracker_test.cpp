#include "tracking/byte_tracker.hpp"

#include <gmock/gmock.h>
#include <malloc.h>

#include <algorithm>
#include <random>
#include <set>

#include "tracking/assignment.hpp"
#include "tracking/box_filter.hpp"

namespace framejet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

enum Class { kPerson, kCar, kTruck };

Detection box_at(float x, float score = 0.9F, int class_id = kCar, float y = 100) {
  return {{x, y, x + 40, y + 80}, score, class_id};
}

class Tracker : public testing::Test {
 protected:
  /// The ids that are reported for one more frame.
  std::vector<std::int64_t> next(const std::vector<Detection>& detections) {
    std::vector<std::int64_t> ids;
    for (const TrackedDetection& found : tracker.update(detections, 4000, 4000)) {
      ids.push_back(found.track);
    }
    return ids;
  }

  void skip(int frames) {
    for (int frame = 0; frame < frames; ++frame) {
      ASSERT_THAT(next({}), IsEmpty());
    }
  }

  ByteTracker tracker{0.25F, std::vector<std::string>{"person", "car", "truck"}};
};

TEST_F(Tracker, ALongAbsenceGivesEmptyFramesAndANewId) {
  for (int frame = 0; frame < 10; ++frame) {
    EXPECT_THAT(next({box_at(100)}), ElementsAre(1));
  }
  skip(100);
  EXPECT_THAT(next({box_at(100)}), ElementsAre(0));
  EXPECT_THAT(next({box_at(100)}), ElementsAre(2));
}

TEST_F(Tracker, AnObjectThatMovesOnWhileHiddenKeepsItsId) {
  for (int frame = 0; frame < 20; ++frame) {
    EXPECT_THAT(next({box_at(10.0F * frame)}), ElementsAre(1));
  }
  skip(25);
  EXPECT_THAT(next({box_at(450)}), ElementsAre(1));
}

TEST_F(Tracker, CrossingObjectsKeepTheirIds) {
  for (int frame = 0; frame < 40; ++frame) {
    EXPECT_THAT(next({box_at(8.0F * frame), box_at(317 - 8.0F * frame)}), ElementsAre(1, 2));
  }
}

TEST_F(Tracker, WeakBoxesContinueATrackAndAreOtherwiseLeftOut) {
  EXPECT_THAT(next({box_at(100), box_at(300, 0.15F)}), ElementsAre(1));
  EXPECT_THAT(next({box_at(102, 0.15F), box_at(300, 0.15F)}), ElementsAre(1));
  EXPECT_THAT(next({box_at(104, 0.05F)}), IsEmpty());
  EXPECT_THAT(next({box_at(104, 0.15F)}), IsEmpty());  // Too weak to find a lost track again.
  EXPECT_THAT(next({box_at(104, 0.3F)}), ElementsAre(1));
}

TEST_F(Tracker, ATrackStartsFromTwoSureBoxesInARow) {
  skip(1);
  for (const float score : {0.3F, 0.3F, 0.9F, 0.3F, 0.9F}) {
    EXPECT_THAT(next({box_at(100, score)}), ElementsAre(0));
  }
  EXPECT_THAT(next({box_at(100, 0.4F)}), ElementsAre(1));
}

TEST_F(Tracker, AboveAHighThresholdEveryBoxCanStartATrack) {
  tracker = ByteTracker(0.95F);
  EXPECT_THAT(next({box_at(100, 0.95F), box_at(300, 0.9F)}), ElementsAre(1));
}

TEST_F(Tracker, ACarThatFlickersToATruckKeepsItsOneId) {
  EXPECT_THAT(next({box_at(100, 0.9F, kCar), box_at(101, 0.8F, kTruck)}), ElementsAre(1, 0));
  EXPECT_THAT(next({box_at(102, 0.9F, kTruck), box_at(102, 0.8F, kCar)}), ElementsAre(1, 0));
  EXPECT_THAT(next({box_at(104, 0.9F, kCar)}), ElementsAre(1));
  EXPECT_THAT(next({box_at(125, 0.9F, kTruck)}), ElementsAre(0));  // Near enough for a car.
}

TEST_F(Tracker, ASecondGuessDoesNotKeepAHiddenNeighboursTrackAlive) {
  EXPECT_THAT(next({box_at(100), box_at(110, 0.8F, kTruck)}), ElementsAre(1, 2));
  EXPECT_THAT(next({box_at(100), box_at(100, 0.3F, kTruck)}), ElementsAre(1, 0));
}

TEST_F(Tracker, APersonNeverTakesACarsId) {
  EXPECT_THAT(next({box_at(100, 0.9F, kCar)}), ElementsAre(1));
  EXPECT_THAT(next({box_at(100, 0.9F, kPerson)}), ElementsAre(0));
  EXPECT_THAT(next({box_at(100, 0.9F, kPerson), box_at(100, 0.9F, kCar)}), ElementsAre(2, 1));
}

TEST_F(Tracker, ACrowdOfAThousandKeepsItsIds) {
  std::vector<std::int64_t> first;
  for (int frame = 0; frame < 5; ++frame) {
    std::vector<Detection> crowd;
    crowd.reserve(1000);
    for (int row = 0; row < 25; ++row) {
      for (int column = 0; column < 40; ++column) {
        crowd.push_back(box_at(20.0F * column + 3.0F * frame, 0.9F, kPerson, 40.0F * row));
      }
    }
    const std::vector<std::int64_t> ids = next(crowd);
    first = frame == 0 ? ids : first;
    EXPECT_EQ(ids, first);
  }
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 1000);
}

TEST_F(Tracker, AMillionFramesOfShortTracksLeaveNothingBehind) {
  std::size_t early_bytes = 0;
  std::int64_t last_id = 0;
  for (int frame = 0; frame < 1'000'000; ++frame) {
    const int object = frame / 5;
    const Detection detection = box_at(100.0F * static_cast<float>(object % 30));
    last_id = tracker.update({&detection, 1}, 4000, 4000)[0].track;
    tracker.take_ended();
    early_bytes = frame == 1000 ? mallinfo2().uordblks + mallinfo2().hblkhd : early_bytes;
  }
  EXPECT_EQ(last_id, 200'000);
  EXPECT_LE(mallinfo2().uordblks + mallinfo2().hblkhd, early_bytes + 16384);
}

TEST(BoxFilter, LearnsASteadyMotionAndGrowth) {
  const auto box_in = [](float frame) { return Box{5 * frame, 0, 50 + 6 * frame, 100}; };
  BoxFilter filter(box_in(0));
  for (int frame = 1; frame < 50; ++frame) {
    filter.predict();
    filter.correct(box_in(static_cast<float>(frame)));
  }
  filter.predict();
  EXPECT_NEAR(filter.box().x1, box_in(50).x1, 0.01);
  EXPECT_NEAR(filter.box().x2, box_in(50).x2, 0.01);
}

float best_by_trying_all(std::span<const float> gains, int columns, unsigned taken) {
  if (gains.empty()) {
    return 0;
  }
  float best = best_by_trying_all(gains.subspan(columns), columns, taken);
  for (int column = 0; column < columns; ++column) {
    if ((taken >> column & 1) == 0) {
      const float rest = best_by_trying_all(gains.subspan(columns), columns, taken | 1U << column);
      best = std::max(best, gains[column] + rest);
    }
  }
  return best;
}

TEST(Assignment, EqualsTheBestOfAllPairings) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const int rows = trial % 7;
    const int columns = trial / 7 % 7;
    std::vector<float> gains(static_cast<std::size_t>(rows) * columns);
    std::ranges::generate(gains, [&] { return static_cast<float>(random() % 12) - 3; });
    const std::vector<int> chosen = best_assignment(gains, rows, columns);
    float sum = 0;
    std::set<int> taken;
    for (int row = 0; row < rows; ++row) {
      if (chosen[row] != kUnassigned) {
        ASSERT_TRUE(taken.insert(chosen[row]).second);
        ASSERT_GT(gains[row * columns + chosen[row]], 0);
        sum += gains[row * columns + chosen[row]];
      }
    }
    ASSERT_EQ(sum, best_by_trying_all(gains, columns, 0)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace framejet
