#include "media/pixels/downloader.hpp"

#include <algorithm>
#include <vector>

#include "framejet/error.hpp"
#include "media/pixels/covered_pixels.hpp"

namespace framejet {
namespace {

/// A range of device memory, and its offset in the host buffer.
struct ByteRange {
  const std::uint8_t* begin = nullptr;
  const std::uint8_t* end = nullptr;
  std::size_t offset = 0;
};

/// Returns one range for each plane. Interleaved components are merged.
std::vector<ByteRange> byte_ranges(const Picture& picture) {
  std::vector<ByteRange> all;
  for (const Component& part : picture.components) {
    const std::ptrdiff_t last_row = (picture.size.height - 1) >> part.shift_y;
    const std::ptrdiff_t last_column = (picture.size.width - 1) >> part.shift_x;
    all.push_back({part.data, part.data + last_row * part.pitch_bytes +
                                  last_column * part.step_bytes + picture.sample_bytes});
  }
  std::ranges::sort(all, {}, &ByteRange::begin);

  std::vector<ByteRange> merged{all.front()};
  for (const ByteRange& next : all) {
    ByteRange& last = merged.back();
    if (next.begin < last.end) {
      last.end = std::max(last.end, next.end);
    } else {
      merged.push_back({next.begin, next.end, last.offset + (last.end - last.begin)});
    }
  }
  return merged;
}

}  // namespace

Picture Downloader::fetch(const Frame& frame) {
  if (!frame.covered) {
    return to_host(frame);
  }
  return frame.covered->covered_copy(to_host(frame.covered->original_), covered_pixels_);
}

Picture Downloader::to_host(const Frame& frame) {
  if (frame.ready == nullptr) {
    return frame.picture;
  }
  if (!gpu_) {
    throw DeviceError("a frame lies on a GPU, but none was given to fetch it from");
  }
  if (stream_.get() == nullptr) {
    stream_ = cuda::Stream(gpu_);
    copied_ = cuda::Event(gpu_);
  }
  const std::vector<ByteRange> ranges = byte_ranges(frame.picture);
  const ByteRange& last = ranges.back();
  if (const std::size_t bytes = last.offset + (last.end - last.begin); pixels_.size() < bytes) {
    pixels_ = {gpu_, std::max(bytes, 2 * pixels_.size())};
  }

  Picture fetched = frame.picture;
  stream_.wait(*frame.ready);
  for (const ByteRange& range : ranges) {
    auto* target = reinterpret_cast<std::uint8_t*>(pixels_.data() + range.offset);
    stream_.copy(target, range.begin, range.end - range.begin);
    for (int i = 0; i < 3; ++i) {
      const std::uint8_t* data = frame.picture.components[i].data;
      if (data >= range.begin && data < range.end) {
        fetched.components[i].data = target + (data - range.begin);
      }
    }
  }
  stream_.record(copied_);
  copied_.synchronize();  // This sleeps, where waiting for the stream would spin.
  return fetched;
}

}  // namespace framejet
