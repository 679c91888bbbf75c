#include "server/events/file_response.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/text/strings.hpp"
#include "server/status_json.hpp"

namespace framejet {
namespace {

/// None of these is a type in which a browser runs scripts.
std::string media_type_of(const std::filesystem::path& path) {
  constexpr std::pair<std::string_view, const char*> kTypes[] = {{".jpg", "image/jpeg"},
                                                                 {".jpeg", "image/jpeg"},
                                                                 {".png", "image/png"},
                                                                 {".mp4", "video/mp4"},
                                                                 {".json", "application/json"}};
  const std::string extension = ascii_lower(path.extension().native());
  for (const auto& [its_extension, type] : kTypes) {
    if (extension == its_extension) {
      return type;
    }
  }
  return "application/octet-stream";
}

/// From `begin` up to `end`, which is left out.
struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// RFC 9110 lets a server ignore a Range that is malformed or has several parts. An empty result
/// means that, and an empty range that it lies beyond the file.
std::optional<ByteRange> parse_range(const std::string& header, std::uint64_t size) {
  constexpr std::string_view kUnit = "bytes=";
  if (!ascii_lower(header).starts_with(kUnit)) {
    return std::nullopt;
  }
  const auto ends = split(std::string_view(header).substr(kUnit.size()), '-');
  if (ends.size() != 2) {
    return std::nullopt;
  }
  const auto first = parse_integer<std::uint64_t>(ends[0]);
  auto last = parse_integer<std::uint64_t>(ends[1]);
  if (ends[0].empty() && last) {  // "-500" is the last 500 bytes.
    return ByteRange{size - std::min(*last, size), size};
  }
  if (ends[1].empty()) {
    last = std::numeric_limits<std::uint64_t>::max();
  }
  if (!first || !last || *last < *first) {
    return std::nullopt;
  }
  return ByteRange{std::min(*first, size), *last < size ? *last + 1 : size};
}

}  // namespace

HttpResponse file_response(const std::string& path, const HttpRequest& request) {
  // A link could lead to a file that the store does not list, and opening a pipe would block.
  const auto file = std::make_shared<FileDescriptor>(
      open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat facts {};
  if (file->get() < 0 || fstat(file->get(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
    throw HttpError(HttpStatus::kNotFound, "the file has been deleted, or cannot be read");
  }
  const auto size = static_cast<std::uint64_t>(facts.st_size);
  HttpResponse response{.type = media_type_of(path),
                        .headers = {{"Accept-Ranges", "bytes"}},
                        .file = FilePart{file, 0, size}};
  // No answer has a validator, so none can match an If-Range.
  const std::optional<ByteRange> range = parse_range(request.header("range"), size);
  if (!range || request.headers.contains("if-range")) {
    return response;
  }
  if (range->begin == range->end) {
    return {.body = entry_json("error", fmt::format("the file has {} bytes", size)),
            .status = HttpStatus::kBadRange,
            .headers = {{"Content-Range", fmt::format("bytes */{}", size)}}};
  }
  response.status = HttpStatus::kPartial;
  response.file = FilePart{file, range->begin, range->end - range->begin};
  response.headers.emplace("Content-Range",
                           fmt::format("bytes {}-{}/{}", range->begin, range->end - 1, size));
  return response;
}

}  // namespace framejet
