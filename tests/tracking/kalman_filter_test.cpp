#include "tracking/kalman_filter.hpp"

#include <gmock/gmock.h>

namespace framejet {
namespace {

TEST(KalmanFilter, ShortStepsAddUpToALongOne) {
  KalmanFilter once({0, 0, 50, 100});
  once.predict(0.1F);
  once.correct({10, 0, 60, 100});
  KalmanFilter often = once;
  once.predict(1);
  for (int step = 0; step < 40; ++step) {
    often.predict(0.025F);
  }
  EXPECT_NEAR(often.box().x1, once.box().x1, 1e-3);
  EXPECT_NEAR(often.position_deviation(), once.position_deviation(), 1e-4);
}

TEST(KalmanFilter, LearnsASteadyMotionAndGrowth) {
  const auto box_in = [](float frame) { return Box{5 * frame, 0, 50 + 6 * frame, 100}; };
  KalmanFilter filter(box_in(0));
  for (int frame = 1; frame < 50; ++frame) {
    filter.predict(0.1F);
    filter.correct(box_in(static_cast<float>(frame)));
  }
  filter.predict(0.1F);
  EXPECT_NEAR(filter.box().x1, box_in(50).x1, 0.01);
  EXPECT_NEAR(filter.box().x2, box_in(50).x2, 0.01);
}

}  // namespace
}  // namespace framejet
