#pragma once

#include <cstddef>
#include <functional>

#include "cuda/gpu.hpp"

namespace framejet::cuda {

class Event {
 public:
  /// A timed event costs more to record, and waiting for it spins instead of sleeping.
  enum class Kind { kOrdering, kTimed };

  Event() = default;
  explicit Event(std::shared_ptr<Gpu> gpu, Kind kind = Kind::kOrdering);

  bool is_done() const;
  void synchronize() const;
  /// Waits for this event. Both events must be timed.
  float ms_since(const Event& start) const;
  CUevent_st* get() const { return event_.get(); }

 private:
  Handle<CUevent_st*, &Driver::destroy_event> event_;
};

/// A CUDA stream that does not synchronise with the default stream. Copies take host or device
/// addresses, and block if the host memory is not pinned.
class Stream {
 public:
  /// Decides whose pending thread blocks start first. Running blocks are not preempted.
  enum class Priority { kLow, kNormal, kHigh };

  Stream() = default;
  explicit Stream(std::shared_ptr<Gpu> gpu, Priority priority = Priority::kNormal);
  /// Wraps another library's stream, or a default stream, without owning it.
  static Stream borrow(std::shared_ptr<Gpu> gpu, CUstream_st* stream);

  void copy(void* to, const void* from, std::size_t bytes);
  void copy_rows(void* to, std::size_t to_pitch_bytes, const void* from,
                 std::size_t from_pitch_bytes, std::size_t row_bytes, std::size_t rows);
  void fill(void* to, unsigned char value, std::size_t bytes);
  void record(const Event& event);
  /// Later work on this stream waits for `event`; the calling thread does not.
  void wait(const Event& event);
  void synchronize();

  CUstream_st* get() const { return borrowed_ != nullptr ? borrowed_ : stream_.get(); }
  const std::shared_ptr<Gpu>& gpu() const { return stream_.gpu(); }

 private:
  Handle<CUstream_st*, &Driver::destroy_stream> stream_;  ///< Null, but with a GPU, if borrowed.
  CUstream_st* borrowed_ = nullptr;
};

/// Blocks CUDA graph capture on all threads for a scope. Synchronising a context invalidates every
/// capture in progress, and NVDEC and NVENC do that as they open and close.
class NoGraphCapture {
 public:
  NoGraphCapture();
  NoGraphCapture(const NoGraphCapture&) = delete;
  NoGraphCapture& operator=(const NoGraphCapture&) = delete;
  ~NoGraphCapture();
};

/// A CUDA graph: work that is captured once, with all its arguments, and replayed in one call.
class CudaGraph {
 public:
  CudaGraph() = default;
  /// Captures what `enqueue` puts on `stream`, without running it.
  CudaGraph(Stream& stream, const std::function<void()>& enqueue);

  void replay(Stream& stream) const;

 private:
  Handle<CUgraphExec_st*, &Driver::destroy_executable> executable_;
};

}  // namespace framejet::cuda
