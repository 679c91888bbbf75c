#include "media/encode/muxer.hpp"

#include <unistd.h>

namespace framejet {

Muxer::Muxer(const std::string& path, IfExists if_exists, const char* muxer)
    : output_file_(path, if_exists) {
  constexpr int kBufferBytes = 4 << 20;  // Enough for a second of typical video.
  AVFormatContext* output = nullptr;
  if (avformat_alloc_output_context2(&output, nullptr, muxer, nullptr) < 0) {
    throw OutputError("{}: this FFmpeg cannot write {}", path, muxer);
  }
  output_.reset(output);
  av::allocated(avformat_new_stream(output, nullptr));

  // The callback's buffer is const only since FFmpeg 7, hence `auto`.
  const auto on_write = [](void* self, auto* bytes, int count) {
    Muxer& owner = *static_cast<Muxer*>(self);
    try {
      owner.output_file_.file().write(av::as_view(bytes, count));
      return count;
    } catch (...) {
      owner.failure_ = std::current_exception();
      return AVERROR(EIO);
    }
  };
  // lseek refuses AVSEEK_SIZE, and FFmpeg then finds the size by seeking to the end.
  const auto on_seek = [](void* self, std::int64_t offset, int whence) -> std::int64_t {
    const off_t position =
        lseek(static_cast<Muxer*>(self)->output_file_.file().descriptor(), offset, whence);
    return position >= 0 ? position : AVERROR(errno);
  };
  io_ = av::make_io(this, kBufferBytes, nullptr, on_write,
                    is_pipe_or_device(path) ? nullptr : +on_seek);
  output->pb = io_.get();
}

void Muxer::flush() {
  check(av_write_frame(output_.get(), nullptr));
  avio_flush(io_.get());
  check(0);
}

void Muxer::finish() {
  check(av_write_trailer(output_.get()));
  avio_flush(io_.get());
  check(0);
  output_file_.file().close();
}

void Muxer::check(int status) const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  if (status < 0) {
    throw OutputError("{}: {}", output_file_.path(), av::describe(status));
  }
}

}  // namespace framejet
