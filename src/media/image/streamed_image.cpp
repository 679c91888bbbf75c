
#include "media/image/formats.hpp"

namespace framejet {
namespace {

/// Returns the start of the input if it is still buffered. A pipe cannot seek back to read it.
std::string_view buffered_start(AVIOContext& input) {
  if (input.pos == 0) {
    avio_r8(&input);
    avio_seek(&input, 0, SEEK_SET);
  }
  const std::string_view buffered = av::as_view(input.buffer, input.buf_end - input.buffer);
  return input.pos == std::ssize(buffered) ? buffered : std::string_view();
}

bool is_beyond_ffmpeg(std::string_view start) {
  const std::optional<ImageType> type = image_type(start);
  const auto has_chunk = [&](std::string_view name) { return start.find(name) != start.npos; };
  return type == ImageType::kTiff || type == ImageType::kHeic || type == ImageType::kAvif ||
         (type == ImageType::kPng && has_chunk("eXIf")) ||
         (type == ImageType::kWebp && has_chunk("ANIM"));
}

}  // namespace

std::optional<std::string> read_streamed_image(AVIOContext& input,
                                               const std::function<void()>& on_progress) {
  if (!is_beyond_ffmpeg(buffered_start(input))) {
    return std::nullopt;
  }
  avio_seek(&input, 0, SEEK_SET);
  std::string content;
  unsigned char block[1 << 14];
  int status = 0;
  while ((status = avio_read(&input, block, sizeof block)) > 0) {
    on_progress();
    content.append(reinterpret_cast<const char*>(block), status);
    if (std::ssize(content) > kMaxImageFileBytes) {
      throw SourceError("the image is beyond the limit of {} bytes", kMaxImageFileBytes);
    }
  }
  if (status < 0 && status != AVERROR_EOF) {
    throw SourceError("{}", av::describe(status));
  }
  return content;
}

}  // namespace framejet
