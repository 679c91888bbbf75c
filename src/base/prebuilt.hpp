#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace framejet {

/// Compiled kernels and tuning results, keyed by the content_hash of their inputs.
using CacheEntries = std::map<std::string, std::string>;

/// The GPU and the software versions that an engine file's kernels were built for.
struct BuildTarget {
  std::string gpu;       ///< Empty if the file has no kernels.
  int architecture = 0;  ///< The compute capability times ten.
  int cuda_major = 0;    ///< NVRTC's major version. An older driver cannot load the kernels.
  std::string framejet;
  std::vector<int> batches;  ///< The batch sizes that were tuned, in ascending order.

  bool operator==(const BuildTarget&) const = default;
};

/// An engine file's compiled kernels and tuning results, which can be rebuilt from its graph.
struct Prebuilt {
  std::string file;
  BuildTarget target;
  CacheEntries entries;
  /// Ensures that the message about rebuilding the kernels is logged once for this file.
  mutable std::once_flag reported;
};

}  // namespace framejet
