#include "sinks/store/file_origin.hpp"

#include <fcntl.h>

#include <algorithm>
#include <system_error>

#include "base/text/strings.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr std::int64_t kHeaderBytes = 16 << 10;
/// START is the hash of as many bytes again after the header. A shorter file has none.
constexpr std::int64_t kStartBytes = 2 * kHeaderBytes;
constexpr std::int64_t kEndBytes = 4 << 10;
constexpr std::int64_t kHashedBlockBytes = 256 << 10;
/// Of a longer video, this many blocks are read, spread evenly from its start to its end.
constexpr std::int64_t kMaxHashedBlocks = 128;

/// Recorders put the length into the header of a Matroska, AVI or FLV file when they finish it.
bool is_finished_in_place(std::string_view magic) {
  return magic == "\x1a\x45\xdf\xa3" || magic == "RIFF" || magic.starts_with("FLV");
}

}  // namespace

FileOrigin::FileOrigin(std::string path, const std::string& given_name, bool is_video)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)),
      seed_(fingerprint_of(given_name)),
      is_video_(is_video) {
  if (file_.get() < 0 || (length_ = lseek(file_.get(), 0, SEEK_END)) < 0) {
    throw Error("{}: {}", path_, std::generic_category().message(errno));
  }
  rewrites_header_ = is_video && is_finished_in_place(read(0, 4));
  text_ = text_at(length_);
}

std::vector<std::string> FileOrigin::earlier_prefixes() const {
  if (!is_video_) {
    return {};
  }
  return length_ < kStartBytes ? std::vector{prefix_at(0)}
                               : std::vector{prefix_at(0), prefix_at(length_)};
}

bool FileOrigin::has_grown_from(const std::string& origin) const {
  const std::size_t first = origin.find('-') + 1;
  const auto length =
      parse_integer<std::int64_t>(origin.substr(first, origin.find('-', first) - first));
  return length && *length < length_ && origin.starts_with(outline_at(*length)) &&
         origin == text_at(*length);
}

std::string FileOrigin::prefix_at(std::int64_t length) const {
  const std::string start = length < kStartBytes ? "" : read(kHeaderBytes, kHeaderBytes);
  return fmt::format("{:x}-", fingerprint_of(start, seed_ + (is_video_ ? 1 : 0)) >> 32);
}

/// All but CONTENT.
std::string FileOrigin::outline_at(std::int64_t length) const {
  const std::int64_t bytes = std::min(length, kEndBytes);
  return fmt::format("{}{}-{:x}-", prefix_at(length), length,
                     fingerprint_of(read(length - bytes, bytes)) >> 32);
}

/// The origin of the file's first `length` bytes.
std::string FileOrigin::text_at(std::int64_t length) const {
  const std::int64_t first = rewrites_header_ && length >= kStartBytes ? kHeaderBytes : 0;
  // Two images may differ in a few pixels only, so an image is read whole.
  const std::int64_t step = is_video_
                                ? std::max(kHashedBlockBytes, (length - first) / kMaxHashedBlocks)
                                : kHashedBlockBytes;
  Fingerprint content = seed_;
  for (std::int64_t offset = first; offset < length; offset += step) {
    // Each step is read at its end, so that the last block ends the file.
    const std::int64_t end = std::min(offset + step, length);
    const std::int64_t begin = std::max(end - kHashedBlockBytes, first);
    content = fingerprint_of(read(begin, end - begin), content);
  }
  return fmt::format("{}{:x}", outline_at(length), content);
}

std::string FileOrigin::read(std::int64_t offset, std::int64_t bytes) const {
  std::string data(bytes, '\0');
  const ssize_t count = pread(file_.get(), data.data(), data.size(), offset);
  if (count < 0) {
    throw Error("{}: {}", path_, std::generic_category().message(errno));
  }
  data.resize(count);
  return data;
}

}  // namespace framejet
