#pragma once

// Makes videos and images for tests with FFmpeg's libraries. Link framejet_test_clips.

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/picture.hpp"
#include "media/reader.hpp"

namespace framejet::test {

using Rgb = std::array<std::uint8_t, 3>;

struct RgbImage {
  Size size;
  std::vector<Rgb> pixels;

  const Rgb& at(int x, int y) const { return pixels[static_cast<std::size_t>(y) * size.width + x]; }
};

/// Smooth colours, with the frame's number (0 to 255) as black and white bars along the top.
Rgb test_card(Size size, int x, int y, int frame);
/// Reads the frame's number from a test card's bars.
int card_number(const RgbImage& image);

/// The absolute differences between two images' samples. Different sizes give 255.
struct Difference {
  int largest = 0;
  double mean = 0;
};
Difference difference(const RgbImage& a, const RgbImage& b);

/// Describes a synthetic video or image.
struct Clip {
  Size size{320, 240};  ///< Before rotation.
  int frames = 10;
  int first_number = 0;  ///< The frame number that `paint` gets for the first frame.
  std::function<Rgb(Size size, int x, int y, int frame)> paint = test_card;

  /// FFmpeg's names. The default is H.264 in 4:2:0 for videos, and by extension for images.
  std::string encoder;
  std::string pixel_format;
  std::string encoder_options;  ///< As in "bf=2:refs=3".
  std::string muxer_options;    ///< As in "movflags=+faststart".
  std::string color_space;      ///< As in "bt709". If empty, untagged BT.601.
  bool full_range = false;

  std::array<int, 2> rate{25, 1};
  std::vector<int> times_ms;  ///< One for each frame, in place of the rate.
  std::array<int, 2> pixel_aspect{1, 1};
  Orientation orientation = Orientation::kUpright;  ///< A display matrix, or EXIF in a JPEG.
  std::vector<int> ruined_packets;  ///< Indexes of packets to overwrite with undecodable data.
};

/// The container follows the extension. Returns the path.
std::string write_clip(const std::string& path, const Clip& clip = {});
/// Joins clips end to end, as `cat` would, for formats that allow it: .h264, .hevc and .ts. The
/// cards' numbers run on. Returns the path.
std::string write_joined(const std::string& path, std::vector<Clip> parts);
/// The clip's first frame, as JPEG, PNG or whatever the extension names. Returns the path.
std::string write_image(const std::string& path, Clip clip = {});
/// Writes a short silent WAV file. Returns the path.
std::string write_sound(const std::string& path);

bool has_encoder(const std::string& name);

/// A simple reference conversion of a picture in host memory to upright RGB.
RgbImage to_rgb(const Picture& picture);
/// Downloads the frame first if it is on `gpu`.
RgbImage to_rgb(const Frame& frame, const std::shared_ptr<cuda::Gpu>& gpu);
/// Decodes the first frame and converts it with swscale, without rotation.
RgbImage ffmpeg_rgb(const std::string& path);

/// Every frame of the path's first source.
std::vector<Frame> read_all(const std::string& path, const ReadOptions& options = {});

}  // namespace framejet::test
