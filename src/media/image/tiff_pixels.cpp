#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "media/image/exif.hpp"
#include "media/image/formats.hpp"
#include "media/image/tiff.hpp"
#include "media/pixels/pixel_format.hpp"

namespace framejet {
namespace {

TiffLayout read_tiff_layout(TIFF* tiff) {
  const auto side = [&](std::uint32_t tag) {
    return static_cast<int>(std::min<std::uint32_t>(tiff_field(tiff, tag, 0U), INT32_MAX));
  };
  const int format = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const TiffLayout layout{
      .size = {side(TIFFTAG_IMAGEWIDTH), side(TIFFTAG_IMAGELENGTH)},
      .bits = tiff_field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE, 1),
      .format = format == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : format,
      .samples_per_pixel = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL, 1)};
  check_picture_size(layout.size);
  if (std::min({layout.size.width, layout.size.height, layout.bits}) == 0) {
    throw undecodable_image_error(ImageType::kTiff, "it has no pixels");
  }
  if (tiff_field(tiff, TIFFTAG_IMAGEDEPTH, 1U) > 1) {
    throw undecodable_image_error(ImageType::kTiff, "it is a volume: save its slices as pages");
  }
  return layout;
}

template <typename Function>
void map_bytes(AVFrame& frame, int channels, Function function) {
  for (std::ptrdiff_t y = 0; y < frame.height; ++y) {
    std::uint8_t* row = frame.data[0] + y * frame.linesize[0];
    std::transform(row, row + frame.width * channels, row, function);
  }
}

/// Returns the value that means white, or nothing if the picture needs stretching. Integers of up
/// to 16 bits use their type's maximum; others the least that fits of 1 (floats), 255, 65535 etc.
std::optional<double> full_scale_of(const TiffLayout& layout, SampleRange used) {
  const int value_bits = layout.bits - (layout.format == SAMPLEFORMAT_INT ? 1 : 0);
  const double widest = std::ldexp(1, value_bits) - 1;
  const bool is_float = layout.format == SAMPLEFORMAT_IEEEFP;
  const std::vector<double> scales = is_float           ? std::vector<double>{1, 255, 65535}
                                     : layout.bits > 16 ? std::vector<double>{255, 65535, widest}
                                                        : std::vector<double>{widest};
  const auto scale = std::ranges::lower_bound(scales, used.high);
  const bool fits = used.low >= 0 && scale != scales.end() && !is_narrow(used, *scale);
  return fits ? std::optional(*scale) : std::nullopt;
}

Page read_channels(TIFF* tiff, const TiffLayout& layout) {
  if (!layout.has_byte_samples()) {
    const DeepSamples samples = read_deep_tiff_samples(tiff, layout);
    const SampleRange used = used_range(samples);
    const std::optional<double> scale = full_scale_of(layout, used);
    return {.pixels = to_8_bits(samples, scale ? SampleRange{0, *scale} : used),
            .stretched = scale ? std::nullopt : std::optional(used)};
  }
  av::FramePtr frame = make_8_bit_frame(layout.size, layout.channels);
  read_tiff_samples(tiff, layout, frame->data[0], frame->linesize[0]);
  if (layout.bits < 8) {
    const float gain = 255.0F / static_cast<float>((1 << layout.bits) - 1);
    map_bytes(*frame, layout.channels, [=](float value) { return value * gain + 0.5F; });
  }
  return {std::move(frame)};
}

av::FramePtr read_palette_colors(TIFF* tiff, const TiffLayout& layout) {
  std::array<std::uint16_t*, 3> maps{};
  if (layout.bits > 16 || layout.format != SAMPLEFORMAT_UINT ||
      TIFFGetField(tiff, TIFFTAG_COLORMAP, &maps[0], &maps[1], &maps[2]) == 0) {
    throw undecodable_image_error(ImageType::kTiff, "its palette is missing");
  }
  // Some writers put 8-bit colours into the 16-bit entries.
  const bool is_8_bit = std::ranges::all_of(maps, [&](const std::uint16_t* map) {
    return std::ranges::max(std::span(map, std::size_t{1} << layout.bits)) < 256;
  });
  const DeepSamples indexes = read_deep_tiff_samples(tiff, layout);
  std::vector<double> line(layout.size.width);
  const auto read_row = [&](int y, std::span<double> row) {
    indexes.read_row(y, line);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const double index = line[i / 3];
      row[i] = std::isnan(index) ? 0 : maps[i % 3][static_cast<int>(index)] >> (is_8_bit ? 0 : 8);
    }
  };
  return to_8_bits({layout.size, 3, read_row}, {0, 255});
}

/// Converts CIE L*a*b* with TIFF's white point D50 to sRGB in 0..1.
void lab_to_srgb(std::span<double> pixel) {
  // From XYZ relative to white to linear sRGB, including Bradford adaptation to D65.
  constexpr double kToLinear[3][3] = {
      {3.02173, -1.61687, -0.40486}, {-0.94375, 1.91614, 0.02761}, {0.06937, -0.22899, 1.15962}};
  const auto share = [](double root) {
    return root > 6.0 / 29 ? root * root * root : (116 * root - 16) / 903.3;
  };
  const double root = (pixel[0] + 16) / 116;
  const double xyz[] = {share(root + pixel[1] / 500), share(root), share(root - pixel[2] / 200)};
  for (int i = 0; i < 3; ++i) {
    const double linear = std::inner_product(xyz, xyz + 3, kToLinear[i], 0.0);
    pixel[i] = linear > 0.0031308 ? 1.055 * std::pow(linear, 1 / 2.4) - 0.055 : 12.92 * linear;
  }
}

/// Converts L*a*b* here, because libtiff's conversion has a yellow cast.
av::FramePtr read_lab_colors(TIFF* tiff, TiffLayout layout) {
  layout.channels = 3;
  const DeepSamples lab = read_deep_tiff_samples(tiff, layout);
  const double values = std::ldexp(1, layout.bits);
  const auto read_row = [&](int y, std::span<double> row) {
    lab.read_row(y, row);
    for (std::size_t at = 0; at < row.size(); at += 3) {
      row[at] *= 100 / (values - 1);
      for (double& signed_sample : row.subspan(at + 1, 2)) {
        signed_sample = (signed_sample / values - (signed_sample >= values / 2 ? 1 : 0)) * 256;
      }
      lab_to_srgb(row.subspan(at, 3));
    }
  };
  return to_8_bits({layout.size, 3, read_row}, {0, 1});
}

/// Reads YCbCr and LogLuv through TIFFRGBAImage. Other formats avoid that API, because it
/// premultiplies alpha and rejects or truncates samples of more than 8 bits.
av::FramePtr read_converted_colors(TIFF* tiff, Size size) {
  char refusal[1024] = {};
  TIFFRGBAImage converter{};
  if (TIFFRGBAImageBegin(&converter, tiff, /*stop on errors*/ 1, refusal) == 0) {
    throw undecodable_image_error(ImageType::kTiff, refusal);
  }
  const av::Ptr<TIFFRGBAImage, TIFFRGBAImageEnd> owner(&converter);
  // Disable flipping: libtiff can flip but not rotate.
  converter.req_orientation = converter.orientation;
  std::vector<std::uint32_t> pixels(static_cast<std::size_t>(size.width) * size.height);
  if (TIFFRGBAImageGet(&converter, pixels.data(), size.width, size.height) == 0) {
    throw tiff_error();
  }
  av::FramePtr frame = av::make_frame(AV_PIX_FMT_BGR32, size.width, size.height);
  av_image_copy_plane(frame->data[0], frame->linesize[0],
                      reinterpret_cast<const std::uint8_t*>(pixels.data()), 4 * size.width,
                      4 * size.width, size.height);
  return frame;
}

Page read_tiff_colors(TIFF* tiff, TiffLayout layout) {
  const int colors = tiff_field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const bool is_cmyk = colors == PHOTOMETRIC_SEPARATED && layout.samples_per_pixel >= 4;
  if (colors == PHOTOMETRIC_PALETTE) {
    return {read_palette_colors(tiff, layout)};
  }
  if (colors == PHOTOMETRIC_CIELAB && layout.samples_per_pixel >= 3) {
    return {read_lab_colors(tiff, layout)};
  }
  if (colors > PHOTOMETRIC_RGB && !is_cmyk) {
    return {read_converted_colors(tiff, layout.size)};
  }
  // GDAL tags multi-band pictures as grey, and its viewers show the first three bands as RGB.
  layout.channels = is_cmyk ? 4 : layout.samples_per_pixel >= 3 ? 3 : 1;
  Page page = read_channels(tiff, layout);
  if (is_cmyk || colors == PHOTOMETRIC_MINISWHITE) {
    map_bytes(*page.pixels, layout.channels, [](std::uint8_t value) { return 255 - value; });
  }
  if (is_cmyk) {
    inverted_cmyk_to_rgb(*page.pixels);
  }
  return page;
}

}  // namespace

Page read_tiff_page(TIFF* tiff) {
  Page page = read_tiff_colors(tiff, read_tiff_layout(tiff));
  page.orientation = tagged_orientation(tiff_field<std::uint16_t>(tiff, TIFFTAG_ORIENTATION, 1));
  return page;
}

}  // namespace framejet
