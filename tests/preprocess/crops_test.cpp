#include "preprocess/crops.hpp"

#include <cmath>
#include <limits>

#include "support/environment.hpp"

namespace framejet {
namespace {

using Quad = std::vector<Keypoint>;

constexpr Picture kCropped{.size = {400, 300}};
constexpr Size kCropInput{128, 64};
const Quad kSlanted{{100, 50}, {300, 80}, {280, 170}, {110, 200}};

/// Where the input's corners lie in the picture: x and y, clockwise from the top left.
std::vector<double> corners_of(const Region& region) {
  const Rect& area = region.shown;
  std::vector<double> values;
  for (const auto& [x, y] :
       {std::pair(area.left, area.top), std::pair(area.right, area.top),
        std::pair(area.right, area.bottom), std::pair(area.left, area.bottom)}) {
    const Point point =
        clipped(project(region.to_upright, {1.0 * x, 1.0 * y}), region.picture.upright_size());
    values.insert(values.end(), {point.x, point.y});
  }
  return values;
}

auto lie_at(const std::vector<double>& values) {
  return testing::Pointwise(testing::DoubleNear(1e-3), values);
}

auto span_box(double x1, double y1, double x2, double y2) {
  return lie_at({x1, y1, x2, y1, x2, y2, x1, y2});
}

TEST(Crops, AMarginIsAddedToWhatIsSeenOfTheBox) {
  const Framing framing{kCropInput, Fit::kStretch, 0.1F};
  EXPECT_THAT(corners_of(crop_regions(kCropped, {.box = {100, 100, 200, 150}}, framing).at(0)),
              span_box(90, 95, 210, 155));
  EXPECT_THAT(corners_of(crop_regions(kCropped, {.box = {-900, 100, 200, 150}}, framing).at(0)),
              span_box(0, 95, 220, 155));
}

TEST(Crops, ACropKeepsItsDisplayedShapeUnderALetterbox) {
  Picture picture = kCropped;
  const Framing framing{kCropInput, Fit::kLetterbox};
  EXPECT_EQ(crop_regions(picture, {.box = {0, 0, 50, 50}}, framing).at(0).shown,
            (Rect{32, 0, 96, 64}));
  picture.pixel_aspect = 0.5;
  EXPECT_EQ(crop_regions(picture, {.box = {0, 0, 50, 50}}, framing).at(0).shown,
            (Rect{48, 0, 80, 64}));
}

TEST(Crops, ABoxWithoutPixelsHasNone) {
  constexpr float kNone = std::numeric_limits<float>::quiet_NaN();
  for (const Box& box : {Box{5, 5, 5, 9}, Box{9, 9, 5, 5}, Box{400, 0, 500, 9}, Box{-9, -9, 0, 0},
                         Box{kNone, 0, 9, 9}, Box{0, 0, 9, kNone}}) {
    EXPECT_TRUE(crop_regions(kCropped, {.box = box, .keypoints = kSlanted},
                             {kCropInput, Fit::kStretch, 0, true})
                    .empty());
  }
}

TEST(Crops, CornersAreStraightenedInPerspective) {
  const Region region = crop_regions(kCropped, {.box = {100, 50, 300, 200}, .keypoints = kSlanted},
                                     {kCropInput, Fit::kStretch, 0, true})
                            .at(0);
  EXPECT_THAT(corners_of(region), lie_at({100, 50, 300, 80, 280, 170, 110, 200}));
  // The input's centre maps to where the diagonals cross.
  Attribute pose{.keypoints = {{64, 32, 0.5F}}};
  transform_geometry(pose, region.to_upright, kCropped.size);
  const Keypoint middle = pose.keypoints[0];
  EXPECT_NEAR(middle.x, 220.41, 0.01);
  EXPECT_NEAR(middle.y, 130.27, 0.01);
  EXPECT_EQ(middle.score, 0.5F);
}

TEST(Crops, OnlyAStraightenedLineOfTextIsWidened) {
  const auto width = [](bool straighten) {
    const Framing framing{{320, 48}, Fit::kFullHeight, 0, straighten};
    return crop_regions(kCropped, {.box = {100, 50, 300, 200}, .keypoints = kSlanted}, framing)
        .at(0)
        .shown.right;
  };
  EXPECT_EQ(width(true), 4 * 48);
  EXPECT_EQ(width(false), 64);
}

TEST(Crops, KeypointsThatAreNoCornersGiveWayToTheBox) {
  const Quad& q = kSlanted;
  const Quad cases[] = {{q[0], q[3], q[2], q[1]},
                        {q[0], q[1], q[3], q[2]},
                        {q[0], q[0], q[2], q[3]},
                        {q[0], q[1], {130, 80}, q[3]},
                        {q[0], q[1], q[2]},
                        {q[0], q[1], q[2], {std::nanf(""), 0}},
                        {{199, 50}, {201, 50}, {300, 200}, {100, 200}}};  // Past the horizon.
  for (const Quad& keypoints : cases) {
    const Framing framing{kCropInput, Fit::kStretch, 0.1F, true};
    EXPECT_THAT(
        corners_of(
            crop_regions(kCropped, {.box = {100, 50, 300, 200}, .keypoints = keypoints}, framing)
                .at(0)),
        span_box(80, 35, 320, 215));
  }
}

TEST(Crops, StripsGetTheMarginOnlyAtTheObjectsEdges) {
  constexpr Strip kHalves[] = {{0, 0.5}, {0.5, 1}};
  const std::vector<Region> rows = crop_regions(kCropped, {.box = {100, 100, 200, 200}},
                                                {kCropInput, Fit::kStretch, 0.1F}, kHalves);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_THAT(corners_of(rows[0]), span_box(90, 90, 210, 150));
  EXPECT_THAT(corners_of(rows[1]), span_box(90, 150, 210, 210));
}

}  // namespace
}  // namespace framejet
