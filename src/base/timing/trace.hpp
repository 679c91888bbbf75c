#pragma once

namespace framejet {

/// An NVTX range on this thread, for as long as it lives. Profilers such as Nsight Systems show it.
/// Without one it costs a test of a pointer.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace framejet
