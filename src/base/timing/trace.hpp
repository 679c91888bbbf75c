#pragma once

namespace framejet {

/// A scoped NVTX range on this thread, shown by profilers such as Nsight Systems. Without one, it
/// costs a single pointer test.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace framejet
