#include "cuda/stream.hpp"

#include <mutex>
#include <shared_mutex>

namespace framejet::cuda {
namespace {

/// Keeps graph captures and NoGraphCapture scopes from overlapping. Process-wide, like contexts.
struct CaptureLock {
  /// Held by a waiting capture, so that busy video decoders cannot starve it.
  std::mutex turnstile;
  std::shared_mutex scopes;
};

CaptureLock& capture_lock() {
  static CaptureLock lock;
  return lock;
}

thread_local int no_capture_depth = 0;

}  // namespace

Event::Event(std::shared_ptr<Gpu> gpu, Kind kind)
    : event_(std::move(gpu), "create an event", [&](CUevent_st** event) {
        constexpr unsigned kBlockingAndUntimed = 1 | 2;
        return driver().create_event(event, kind == Kind::kTimed ? 0 : kBlockingAndUntimed);
      }) {}

bool Event::is_done() const {
  const ContextScope current(*event_.gpu());
  const Status status = driver().query_event(get());
  if (status == Status::kNotReady) {
    return false;
  }
  check(status, "finish the GPU's work");
  return true;
}

void Event::synchronize() const {
  const ContextScope current(*event_.gpu());
  check(driver().synchronize_event(get()), "finish the GPU's work");
}

float Event::ms_since(const Event& start) const {
  synchronize();
  const ContextScope current(*event_.gpu());
  float ms = 0;
  check(driver().elapsed_ms(&ms, start.get(), get()), "time the GPU's work");
  return ms;
}

Stream::Stream(std::shared_ptr<Gpu> gpu, Priority priority)
    : stream_(std::move(gpu), "create a stream", [&](CUstream_st** stream) {
        constexpr unsigned kNonBlocking = 1;
        int least = 0;
        int greatest = 0;
        check(driver().priority_range(&least, &greatest), "create a stream");
        const int levels[] = {least, (least + greatest) / 2, greatest};
        return driver().create_stream(stream, kNonBlocking, levels[static_cast<int>(priority)]);
      }) {}

Stream Stream::borrow(std::shared_ptr<Gpu> gpu, CUstream_st* stream) {
  Stream borrower;
  borrower.stream_ = {std::move(gpu), "use a stream", [](auto) { return Status::kSuccess; }};
  borrower.borrowed_ = stream;
  return borrower;
}

void Stream::copy(void* to, const void* from, std::size_t bytes) {
  const ContextScope current(*gpu());
  if (bytes > 0) {
    check(driver().copy(to, from, bytes, get()), "copy memory");
  }
}

void Stream::copy_rows(void* to, std::size_t to_pitch_bytes, const void* from,
                       std::size_t from_pitch_bytes, std::size_t row_bytes, std::size_t rows) {
  const Copy2d copy{.from = {.address = from, .pitch_bytes = from_pitch_bytes},
                    .to = {.address = to, .pitch_bytes = to_pitch_bytes},
                    .width_bytes = row_bytes,
                    .height = rows};
  const ContextScope current(*gpu());
  check(driver().copy_2d(&copy, get()), "copy a picture");
}

void Stream::fill(void* to, unsigned char value, std::size_t bytes) {
  const ContextScope current(*gpu());
  check(driver().fill(to, value, bytes, get()), "fill memory");
}

void Stream::record(const Event& event) {
  const ContextScope current(*gpu());
  check(driver().record_event(event.get(), get()), "record an event");
}

void Stream::wait(const Event& event) {
  const ContextScope current(*gpu());
  check(driver().wait_for_event(get(), event.get(), 0), "wait for an event");
}

void Stream::synchronize() {
  const ContextScope current(*gpu());
  check(driver().synchronize_stream(get()), "finish the GPU's work");
}

NoGraphCapture::NoGraphCapture() {
  if (no_capture_depth++ == 0) {
    const std::scoped_lock lock(capture_lock().turnstile);
    capture_lock().scopes.lock_shared();
  }
}

NoGraphCapture::~NoGraphCapture() {
  if (--no_capture_depth == 0) {
    capture_lock().scopes.unlock_shared();
  }
}

CudaGraph::CudaGraph(Stream& stream, const std::function<void()>& enqueue) {
  using Captured = Handle<CUgraph_st*, &Driver::destroy_graph>;
  // In the default capture mode, an allocation on any other thread would invalidate the capture.
  constexpr int kThisThreadOnly = 1;

  const Captured captured(stream.gpu(), "record a CUDA graph", [&](CUgraph_st** graph) {
    const std::scoped_lock queued(capture_lock().turnstile);
    const std::scoped_lock exclusive(capture_lock().scopes);
    check(driver().begin_capture(stream.get(), kThisThreadOnly), "record a CUDA graph");
    try {
      enqueue();
    } catch (...) {
      if (driver().end_capture(stream.get(), graph) == Status::kSuccess) {
        static_cast<void>(driver().destroy_graph(*graph));
      }
      throw;
    }
    return driver().end_capture(stream.get(), graph);
  });
  executable_ = {stream.gpu(), "prepare a CUDA graph", [&](CUgraphExec_st** executable) {
                   return driver().instantiate_graph(executable, captured.get(), 0);
                 }};
}

void CudaGraph::replay(Stream& stream) const {
  const ContextScope current(*stream.gpu());
  check(driver().launch_graph(executable_.get(), stream.get()), "launch a CUDA graph");
}

}  // namespace framejet::cuda
