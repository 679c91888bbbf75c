#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/disk_cache.hpp"
#include "base/prebuilt.hpp"

namespace framejet::cuda {

struct GpuInfo;

/// Why kernels that were built for `target` cannot be all that `gpu` needs, as a phrase after the
/// file's name. Empty if they can. `cuda_major` is the driver's version.
std::string explain_mismatch(const BuildTarget& target, const GpuInfo& gpu, int cuda_major);

/// One GPU's machine code and tuning results: in memory, and behind that on disk. Keys do not say
/// which NVRTC made an entry. The disk keeps its versions apart, so only a miss in memory loads it.
/// Any thread may call it.
class CodeCache {
 public:
  explicit CodeCache(std::string folder = default_cache_folder()) : disk_(std::move(folder)) {}

  /// Starts the work on a model, which has `prebuilt` if it is an engine file. Its entries are
  /// found from now on, and the first that it lacks is reported with the reason.
  void begin(const std::shared_ptr<const Prebuilt>& prebuilt, const GpuInfo& gpu, int cuda_major);

  /// Looks in memory alone.
  std::optional<std::string> find(std::string_view key) const;
  /// Throws DeviceError if it is not in memory, and NVRTC is missing.
  std::optional<std::string> load(std::string_view key);
  /// On disk.
  void store(std::string_view key, std::string_view content);

  /// In memory: for what is in use, unlike the candidates that lost.
  void keep(std::string_view key, std::string content);
  CacheEntries kept() const;

 private:
  void report_miss() const;

  DiskCache disk_;
  mutable std::mutex mutex_;
  CacheEntries kept_;
  std::vector<std::shared_ptr<const Prebuilt>> files_;
  std::shared_ptr<const Prebuilt> current_;
  std::string mismatch_;  ///< Of `current_`.
};

}  // namespace framejet::cuda
