#include "media/demux/io_deadline.hpp"

#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "media/demux/tls_check.hpp"

namespace framejet {

std::chrono::steady_clock::duration as_duration(double seconds) {
  return std::chrono::duration_cast<std::chrono::steady_clock::duration>(
      std::chrono::duration<double>(seconds));
}

void sleep_until(std::chrono::steady_clock::time_point time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, time, [] { return false; });
}

void IoDeadline::allow(double seconds) { deadline = Clock::now() + as_duration(seconds); }

AVIOInterruptCB IoDeadline::as_callback() {
  return {[](void* self) noexcept { return static_cast<IoDeadline*>(self)->is_over() ? 1 : 0; },
          this};
}

Opening open_patiently(const std::string& location, const AVInputFormat* format,
                       std::unique_ptr<av::Options> options,
                       const std::shared_ptr<IoDeadline>& patience, const TlsCheck& tls) {
  std::packaged_task open([location, format, options = std::move(options), patience,
                           tls = std::make_shared<TlsCheck>(tls)] {
    AVFormatContext* input = av::allocated(avformat_alloc_context());
    input->interrupt_callback = patience->as_callback();
    tls->attach(*input);
    input->flags |= format != nullptr ? AVFMT_FLAG_NONBLOCK : 0;  // A device knows no callback.
    // It frees the context if it fails. The cast is for FFmpeg 4.
    Opening opening{avformat_open_input(&input, location.c_str(),
                                        const_cast<AVInputFormat*>(format), options->address())};
    opening.patience = patience;
    opening.input.reset(input);
    opening.tls = tls;
    tls->note(av::take_logged_error());
    return opening;
  });
  std::future<Opening> opening = open.get_future();
  std::thread opener(std::move(open));
  // FFmpeg looks at its callback every 100 ms, so a thread that can end has done so by then.
  constexpr std::chrono::milliseconds kGrace(200);
  for (bool was_over = false; opening.wait_for(kGrace) != std::future_status::ready;) {
    if (std::exchange(was_over, patience->is_over())) {
      opener.detach();
      return {AVERROR_EXIT};
    }
  }
  opener.join();
  return opening.get();
}

}  // namespace framejet
