#include "media/pixels/color.hpp"
#include "media/pixels/pixel_format.hpp"
#include "media/pixels/render.hpp"
#include "support/clips.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

/// Flat, saturated patches, which expose a wrong matrix or range and ignore chroma siting.
Rgb patches(Size size, int x, int y, int /*frame*/) {
  constexpr Rgb kColors[] = {{230, 20, 20},   {20, 230, 20}, {20, 20, 230},
                             {250, 250, 250}, {5, 5, 5},     {240, 200, 30}};
  return kColors[3 * (2 * y / size.height) + 3 * x / size.width];
}

int largest_patch_error(const RgbImage& image, const RgbImage& expected) {
  RgbImage centres{{6, 1}};
  RgbImage expected_centres{{6, 1}};
  for (int i = 0; i < 6; ++i) {
    const int x = (2 * (i % 3) + 1) * image.size.width / 6;
    const int y = (2 * (i / 3) + 1) * image.size.height / 4;
    centres.pixels.push_back(image.at(x, y));
    expected_centres.pixels.push_back(expected.at(x, y));
  }
  return difference(centres, expected_centres).largest;
}

TEST(ColorTest, AgreesWithFfmpeg) {
  struct Row {
    const char* file;
    const char* encoder;
    const char* format;
    const char* space = "";
    bool full_range = false;
  };
  const Row rows[] = {
      {"untagged.mp4", "libx264", "yuv420p"},
      {"601.mp4", "libx264", "yuv420p", "bt470bg"},
      {"709.mp4", "libx264", "yuv420p", "bt709"},
      {"709_full.mp4", "libx264", "yuv420p", "bt709", true},
      {"240.mp4", "libx264", "yuv422p", "smpte240m"},
      {"444.mp4", "libx264", "yuv444p", "fcc"},
      {"high10.mp4", "libx264", "yuv420p10le", "bt709"},
      {"high10_full.mp4", "libx264", "yuv420p10le", "bt709", true},
      {"main10.mp4", "libx265", "yuv420p10le", "bt2020nc"},
      {"av1.mp4", "libaom-av1", "yuv420p", "bt709"},
      {"rgb.mp4", "libx264rgb", "rgb24"},
      {"nv12.avi", "rawvideo", "nv12"},
      {"yuyv.avi", "rawvideo", "yuyv422"},
      {"bottom_up.avi", "rawvideo", "bgr24"},
      {"565.nut", "rawvideo", "rgb565le"},
      {"big_endian.nut", "rawvideo", "yuv420p16be"},
      {"420.jpg", "mjpeg", "yuvj420p"},
      {"444.jpg", "mjpeg", "yuvj444p"},
      {"rgb.png", "png", "rgb24"},
      {"rgba.png", "png", "rgba"},
      {"rgb16.png", "png", "rgb48be"},
      {"gray.png", "png", "gray"},
      {"gray16.png", "png", "gray16be"},
      {"gray_alpha.png", "png", "ya8"},
      {"one_bit.png", "png", "monob"},
      {"palette.gif", "gif", "rgb8"},
      {"palette.bmp", "bmp", "rgb8"},
      {"a.tiff", "tiff", "rgb48le"},
      {"a.ppm", "ppm", "rgb24"},
      {"a.webp", "libwebp", "yuv420p"},
      {"float.pfm", "pfm", "gbrpf32le"},
  };
  const ScratchFolder folder;
  int tried = 0;
  for (const Row& row : rows) {
    const std::string name = row.file;
    const bool is_video =
        name.ends_with(".mp4") || name.ends_with(".avi") || name.ends_with(".nut");
    if (!has_encoder(row.encoder) ||
        (name.ends_with(".nut") && av_find_input_format("nut") == nullptr)) {
      continue;
    }
    const Clip clip{.size = {96, 64},
                    .frames = 4,
                    .paint = patches,
                    .encoder = row.encoder,
                    .pixel_format = row.format,
                    .color_space = row.space,
                    .full_range = row.full_range};
    const std::string path =
        is_video ? write_clip(folder / name, clip) : write_image(folder / name, clip);
    EXPECT_LE(largest_patch_error(to_rgb(read_all(path).at(0).picture), ffmpeg_rgb(path)), 3)
        << name;
    ++tried;
  }
  EXPECT_GE(tried, 9);
}

TEST(ColorTest, ReadsTheHighBitsOfP010) {
  const ColorTransform to_rgb =
      rgb_transform({.matrix = ColorMatrix::kBt709, .depth = 10, .shift = 6});
  // BT.709's red bar is 250, 409, 960 in 10 bits.
  const float expected[] = {255, 0, 0};
  for (int i = 0; i < 3; ++i) {
    const auto& row = to_rgb[i];
    EXPECT_NEAR(64 * (row[0] * 250 + row[1] * 409 + row[2] * 960) + row[3], expected[i], 0.5);
  }
}

TEST(PictureTest, AnOddSizeHasNoSkew) {
  const ScratchFolder folder;
  const Clip clip{.size = {641, 479}};
  const RgbImage jpeg = to_rgb(read_all(write_image(folder / "a.jpg", clip)).at(0).picture);
  const RgbImage exact = to_rgb(read_all(write_image(folder / "a.png", clip)).at(0).picture);
  EXPECT_EQ(jpeg.size, clip.size);
  EXPECT_EQ(exact.at(640, 478), test_card(clip.size, 640, 478, 0));
  EXPECT_LT(difference(jpeg, exact).mean, 2);
}

TEST(OrientationTest, FollowsExifAndTheDisplayMatrix) {
  // The patches of the upright picture's top left and top right corners.
  constexpr int kCorners[8][2] = {{0, 2}, {2, 0}, {5, 3}, {3, 5}, {0, 3}, {3, 0}, {5, 2}, {2, 5}};
  const ScratchFolder folder;
  for (int value = 1; value <= 8; ++value) {
    const Clip clip{.size = {96, 64},
                    .frames = 1,
                    .paint = patches,
                    .orientation = static_cast<Orientation>(value)};
    for (const std::string& path :
         {write_image(folder / "a.jpg", clip), write_clip(folder / "a.mp4", clip)}) {
      SCOPED_TRACE(testing::Message() << path << ", orientation " << value);
      const RgbImage image = to_rgb(read_all(path).at(0).picture);
      ASSERT_EQ(image.size, (value >= 5 ? Size{64, 96} : Size{96, 64}));
      const int* corners = kCorners[value - 1];
      const auto patch = [](int i) { return patches({3, 2}, i % 3, i / 3, 0); };
      EXPECT_LE(difference({{2, 1}, {image.at(4, 4), image.at(image.size.width - 5, 4)}},
                           {{2, 1}, {patch(corners[0]), patch(corners[1])}})
                    .largest,
                8);
    }
  }
}

TEST(RenderTest, TurnsAndConvertsAnyPicture) {
  const ScratchFolder folder;
  for (const char* format : {"yuv420p", "yuv444p", "yuv420p10le"}) {
    const Frame frame =
        read_all(
            write_clip(folder / "a.mp4",
                       {.size = {96, 64}, .frames = 1, .first_number = 1, .pixel_format = format}))
            .at(0);
    for (int value = 1; value <= 8; ++value) {
      SCOPED_TRACE(testing::Message() << format << ", orientation " << value);
      Picture picture = frame.picture;
      picture.orientation = static_cast<Orientation>(value);
      const Size size = picture.upright_size();
      for (const AVPixelFormat target : {AV_PIX_FMT_RGB24, AV_PIX_FMT_YUV420P}) {
        const av::FramePtr drawn = av::make_frame(target, size.width, size.height);
        render(picture, canvas_of(*drawn));
        const Difference found =
            difference(to_rgb(describe_picture(planes_of(*drawn), *drawn, Orientation::kUpright)),
                       to_rgb(picture));
        const bool is_subsampled =
            target == AV_PIX_FMT_YUV420P && picture.components[1].shift_x == 0;
        EXPECT_LE(is_subsampled ? found.mean : found.largest, 2);
      }
    }
  }
}

}  // namespace
}  // namespace framejet::test
