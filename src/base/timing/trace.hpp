#pragma once

namespace framejet {

/// A scoped NVTX range on this thread, shown by profilers such as Nsight Systems. Without a profiler
/// it costs one pointer test.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace framejet
