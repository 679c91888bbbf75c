#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <memory>

#include "framejet/tensor.hpp"
#include "media/image/formats.hpp"
#include "media/image/tiff.hpp"

namespace framejet {
namespace {

constexpr std::uint64_t kMaxTiffSampleBytes = std::uint64_t{2} << 30;

int widened_bytes(const TiffLayout& layout) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(layout.bits + 7) / 8));
}

/// The memory is left uninitialised, so a huge size in a damaged header commits no pages.
std::shared_ptr<std::uint8_t[]> allocate_samples(std::uint64_t bytes) {
  if (bytes > kMaxTiffSampleBytes) {
    throw SourceError("{} bytes of samples are beyond the limit of {} for a TIFF's page", bytes,
                      kMaxTiffSampleBytes);
  }
  return std::shared_ptr<std::uint8_t[]>(new std::uint8_t[bytes]);
}

/// Extracts a bit-packed sample. The most significant bit comes first.
std::uint16_t packed_sample(const std::uint8_t* row, std::size_t index, int bits) {
  const std::size_t end = (index + 1) * bits;
  std::uint32_t window = 0;
  for (std::size_t byte = index * bits / 8; byte * 8 < end; ++byte) {
    window = window << 8 | row[byte];
  }
  return window >> (-end % 8) & ((1U << bits) - 1);
}

/// Copies `count` samples, with source and target strides in samples.
void copy_tiff_samples(const TiffLayout& layout, const std::uint8_t* row, int first, int from_step,
                       int count, std::uint8_t* to, int to_step) {
  const std::size_t bytes = widened_bytes(layout);
  for (std::size_t i = 0, from = first; i < static_cast<std::size_t>(count);
       ++i, from += from_step, to += to_step * bytes) {
    if (layout.bits == 8) {
      *to = row[from];
    } else if (layout.bits % 8 == 0) {
      std::memcpy(to, row + from * bytes, bytes);
    } else if (const std::uint16_t value = packed_sample(row, from, layout.bits); bytes == 1) {
      *to = static_cast<std::uint8_t>(value);
    } else {
      std::memcpy(to, &value, sizeof value);
    }
  }
}

class TiffChunks {
 public:
  TiffChunks(TIFF* tiff, Size picture) : tiff_(tiff), is_tiled_(TIFFIsTiled(tiff) != 0) {
    const auto extent = [&](std::uint32_t tag, std::uint32_t limit) {
      return static_cast<int>(std::clamp(tiff_field(tiff, tag, limit), 1U, limit));
    };
    size_ = {is_tiled_ ? extent(TIFFTAG_TILEWIDTH, picture.width) : picture.width,
             extent(is_tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, picture.height)};
    pitch_bytes_ = is_tiled_ ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    bytes_ = is_tiled_ ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    if (pitch_bytes_ <= 0 || bytes_ <= 0) {
      throw tiff_error();
    }
    samples_ = allocate_samples(bytes_);
  }

  /// The size of a strip or tile, clamped to the picture.
  Size size() const { return size_; }
  const std::uint8_t* row(int y) const { return samples_.get() + y * pitch_bytes_; }

  /// (x, y) is the strip's or tile's top left pixel.
  void load(int x, int y, int plane, int rows) {
    const std::uint32_t index =
        is_tiled_ ? TIFFComputeTile(tiff_, x, y, 0, plane) : TIFFComputeStrip(tiff_, y, plane);
    int is_unlisted = 0;
    if (TIFFGetStrileByteCountWithErr(tiff_, index, &is_unlisted) == 0 && is_unlisted == 0) {
      std::fill_n(samples_.get(), bytes_, 0);  // Sparse files leave out their empty chunks.
      return;
    }
    const auto read = is_tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    if (read(tiff_, index, samples_.get(), bytes_) < rows * pitch_bytes_) {
      throw tiff_error();
    }
  }

 private:
  TIFF* tiff_;
  bool is_tiled_;
  Size size_;
  tmsize_t pitch_bytes_ = 0;
  tmsize_t bytes_ = 0;
  std::shared_ptr<std::uint8_t[]> samples_;
};

using SampleConverter = void (*)(const std::uint8_t* from, std::span<double> to);

template <typename Sample>
void convert_samples(const std::uint8_t* from, std::span<double> to) {
  std::copy_n(reinterpret_cast<const Sample*>(from), to.size(), to.begin());
}

void convert_halves(const std::uint8_t* from, std::span<double> to) {
  const auto* halves = reinterpret_cast<const Half*>(from);
  std::transform(halves, halves + to.size(), to.begin(),
                 [](Half half) { return static_cast<float>(half); });
}

SampleConverter converter_for(const TiffLayout& layout) {
  // Indexed by sample format, then by size: 1, 2, 4 or 8 bytes.
  constexpr SampleConverter kConverters[3][4] = {
      {convert_samples<std::uint8_t>, convert_samples<std::uint16_t>,
       convert_samples<std::uint32_t>, convert_samples<std::uint64_t>},
      {convert_samples<std::int8_t>, convert_samples<std::int16_t>, convert_samples<std::int32_t>,
       convert_samples<std::int64_t>},
      {nullptr, convert_halves, convert_samples<float>, convert_samples<double>}};
  const int bytes = widened_bytes(layout);
  const bool is_whole = layout.bits == 8 * bytes && bytes <= 8;
  const bool is_packed = layout.bits < 16 && layout.format == SAMPLEFORMAT_UINT;
  if ((is_whole || is_packed) && layout.format <= SAMPLEFORMAT_IEEEFP) {
    const int column = std::countr_zero(static_cast<unsigned>(bytes));
    if (const SampleConverter converter = kConverters[layout.format - SAMPLEFORMAT_UINT][column]) {
      return converter;
    }
  }
  throw undecodable_image_error(
      ImageType::kTiff,
      fmt::format("its samples have {} bits in the sample format {}", layout.bits, layout.format));
}

/// Returns GDAL's "no data" value, or NaN if there is none.
double no_data_value(TIFF* tiff) {
  constexpr std::uint32_t kGdalNoData = 42113;
  const TIFFField* field = TIFFFindField(tiff, kGdalNoData, TIFF_ASCII);
  if (field == nullptr) {
    return NAN;
  }
  // If libtiff does not know the tag, TIFFGetField also returns its length.
  std::uint32_t length = 0;
  const char* text = nullptr;
  if (TIFFFieldPassCount(field) != 0) {
    TIFFGetField(tiff, kGdalNoData, &length, &text);
  } else if (TIFFGetField(tiff, kGdalNoData, &text) != 0) {
    length = std::strlen(text);
  }
  double value = NAN;
  std::from_chars(text, text + length, value);
  return value;
}

}  // namespace

void read_tiff_samples(TIFF* tiff, const TiffLayout& layout, std::uint8_t* target,
                       std::ptrdiff_t pitch_bytes) {
  const bool is_planar = tiff_field<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG,
                                                   PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
  const int stored_step = is_planar ? 1 : layout.samples_per_pixel;
  const int bytes = widened_bytes(layout);
  const bool is_dense = layout.bits % 8 == 0 && stored_step == layout.channels;
  TiffChunks chunks(tiff, layout.size);
  const auto copy_chunk = [&](int left, int top, int plane) {
    const int columns = std::min(chunks.size().width, layout.size.width - left);
    const int rows = std::min(chunks.size().height, layout.size.height - top);
    chunks.load(left, top, plane, rows);
    for (int y = 0; y < rows; ++y) {
      std::uint8_t* to =
          target + (top + y) * pitch_bytes + (left * layout.channels + plane) * bytes;
      if (is_dense) {
        std::copy_n(chunks.row(y), columns * layout.channels * bytes, to);
        continue;
      }
      for (int channel = 0; channel < (is_planar ? 1 : layout.channels); ++channel) {
        copy_tiff_samples(layout, chunks.row(y), channel, stored_step, columns,
                          to + channel * bytes, layout.channels);
      }
    }
  };
  for (int plane = 0; plane < (is_planar ? layout.channels : 1); ++plane) {
    for (int top = 0; top < layout.size.height; top += chunks.size().height) {
      for (int left = 0; left < layout.size.width; left += chunks.size().width) {
        copy_chunk(left, top, plane);
      }
    }
  }
}

DeepSamples read_deep_tiff_samples(TIFF* tiff, const TiffLayout& layout) {
  const SampleConverter convert = converter_for(layout);
  const std::ptrdiff_t pitch_bytes = layout.size.width * layout.channels * widened_bytes(layout);
  const std::shared_ptr<std::uint8_t[]> samples =
      allocate_samples(pitch_bytes * layout.size.height);
  read_tiff_samples(tiff, layout, samples.get(), pitch_bytes);

  const bool is_single = layout.format == SAMPLEFORMAT_IEEEFP && layout.bits == 32;
  const double no_data = is_single ? static_cast<float>(no_data_value(tiff)) : no_data_value(tiff);
  return {layout.size, layout.channels, [=](int y, std::span<double> row) {
            convert(samples.get() + y * pitch_bytes, row);
            std::ranges::replace(row, no_data, double{NAN});
          }};
}

}  // namespace framejet
