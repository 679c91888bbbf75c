#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace framejet {

/// Machine code and tuning results, each under the content_hash of all that decides it.
using CacheEntries = std::map<std::string, std::string>;

/// What an engine file's kernels were made for, and by.
struct BuildTarget {
  std::string gpu;       ///< Empty if the file has no kernels.
  int architecture = 0;  ///< The compute capability times ten.
  int cuda_major = 0;    ///< NVRTC's version. An older driver cannot load its code.
  std::string framejet;
  std::vector<int> batches;  ///< Those that kernels were chosen for, in rising order.

  bool operator==(const BuildTarget&) const = default;
};

/// The part of an engine file that can be made again.
struct Prebuilt {
  std::string file;
  BuildTarget target;
  CacheEntries entries;
  /// However much of it has to be made again, the user hears of it once.
  mutable std::once_flag reported;
};

}  // namespace framejet
