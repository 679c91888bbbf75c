#include "base/timing/trace.hpp"

#ifdef FRAMEJET_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace framejet {

#ifdef FRAMEJET_NVTX
TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }
TraceRange::~TraceRange() { nvtxRangePop(); }
#else
TraceRange::TraceRange(const char* /*name*/) {}
TraceRange::~TraceRange() = default;
#endif

}  // namespace framejet
