#pragma once

#include <cstddef>
#include <functional>

#include "cuda/gpu.hpp"

namespace framejet::cuda {

class Event {
 public:
  /// A timed event costs more to record. A thread that waits for it spins; for the other it sleeps.
  enum class Kind { kOrdering, kTimed };

  Event() = default;
  explicit Event(std::shared_ptr<Gpu> gpu, Kind kind = Kind::kOrdering);

  /// Whether the work before its last recording is done.
  bool is_done() const;
  /// Blocks until it is.
  void synchronize() const;
  /// Waits for this event. Both must be timed.
  float ms_since(const Event& start) const;
  CUevent_st* get() const { return event_.get(); }

 private:
  Handle<CUevent_st*, &Driver::destroy_event> event_;
};

/// An ordered queue of GPU work that never waits for the default stream. A copy takes host or
/// device addresses; if the host side is not pinned, it blocks.
class Stream {
 public:
  /// Whose waiting blocks the GPU starts first. It stops none that are running.
  enum class Priority { kLow, kNormal, kHigh };

  Stream() = default;
  explicit Stream(std::shared_ptr<Gpu> gpu, Priority priority = Priority::kNormal);
  /// Another library's stream, or a default one, which stays that library's.
  static Stream borrow(std::shared_ptr<Gpu> gpu, CUstream_st* stream);

  void copy(void* to, const void* from, std::size_t bytes);
  void copy_rows(void* to, std::size_t to_pitch_bytes, const void* from,
                 std::size_t from_pitch_bytes, std::size_t row_bytes, std::size_t rows);
  void fill(void* to, unsigned char value, std::size_t bytes);
  void record(const Event& event);
  /// Later work on this stream waits; the caller does not.
  void wait(const Event& event);
  void synchronize();

  CUstream_st* get() const { return borrowed_ != nullptr ? borrowed_ : stream_.get(); }
  const std::shared_ptr<Gpu>& gpu() const { return stream_.gpu(); }

 private:
  Handle<CUstream_st*, &Driver::destroy_stream> stream_;  ///< Only its GPU, if it is borrowed.
  CUstream_st* borrowed_ = nullptr;
};

/// Keeps Recordings from being made, on any thread, for a scope. Waiting for a whole context spoils
/// every recording that is under way in it, and NVIDIA's codecs do that as they open and close.
class NoGraphCapture {
 public:
  NoGraphCapture();
  NoGraphCapture(const NoGraphCapture&) = delete;
  NoGraphCapture& operator=(const NoGraphCapture&) = delete;
  ~NoGraphCapture();
};

/// A CUDA graph: work that is recorded once, with all its arguments, and replayed in one call.
class CudaGraph {
 public:
  CudaGraph() = default;
  /// Records, without running it, what `enqueue` puts on `stream`.
  CudaGraph(Stream& stream, const std::function<void()>& enqueue);

  void replay(Stream& stream) const;

 private:
  Handle<CUgraphExec_st*, &Driver::destroy_executable> executable_;
};

}  // namespace framejet::cuda
