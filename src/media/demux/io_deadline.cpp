#include "media/demux/io_deadline.hpp"

#include <future>
#include <thread>

#include "media/demux/tls_check.hpp"

namespace framejet {

AVIOInterruptCB IoDeadline::as_callback() {
  return {
      [](void* self) noexcept { return static_cast<IoDeadline*>(self)->should_abort() ? 1 : 0; },
      this};
}

OpenResult open_with_deadline(const std::string& location, const AVInputFormat* format,
                              av::Options options, const std::shared_ptr<IoDeadline>& deadline,
                              const TlsCheck& tls) {
  std::packaged_task open([location, format, options = std::move(options), deadline,
                           tls = std::make_shared<TlsCheck>(tls)]() mutable {
    AVFormatContext* input = av::allocated(avformat_alloc_context());
    input->interrupt_callback = deadline->as_callback();
    tls->attach(*input);
    // V4L2 ignores the interrupt callback.
    input->flags |= format != nullptr ? AVFMT_FLAG_NONBLOCK : 0;
    // avformat_open_input frees the context on failure. FFmpeg 4 needs the cast.
    const int status = avformat_open_input(&input, location.c_str(),
                                           const_cast<AVInputFormat*>(format), options.address());
    OpenResult opening{status, deadline, tls, av::InputPtr(input)};
    tls->note(av::take_logged_error());
    return opening;
  });
  std::future<OpenResult> opening = open.get_future();
  std::thread opener(std::move(open));
  // FFmpeg polls for an abort every 100 ms, so a thread that ignores one this long is stuck.
  constexpr std::chrono::milliseconds kGrace(200);
  for (bool was_over = false; opening.wait_for(kGrace) != std::future_status::ready;) {
    if (std::exchange(was_over, deadline->should_abort())) {
      opener.detach();
      return {AVERROR_EXIT};
    }
  }
  opener.join();
  return opening.get();
}

}  // namespace framejet
