#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "cascade/cascade.hpp"
#include "sources/source_list.hpp"

namespace framejet {

/// A whole set of the stages, and the device where the frames for them lie. A run has one for each
/// of the devices that it spreads its sources over, and a source stays at its site.
class DeviceReplica {
 public:
  using LoadModel = std::function<LoadedModel(const StageNode&)>;

  /// Stages whose own device is `auto` take `device`. Only that is opened yet.
  DeviceReplica(const StageTree& tree, const Device& device, const PipelineConfig& config);

  /// With batches that suit its share of the run's `sources`; or smaller ones, if the GPU's memory
  /// runs out.
  void build(const LoadModel& load, std::span<const Source> sources, RunControl& control);

  /// Null for host memory.
  const std::shared_ptr<cuda::Gpu>& gpu() const { return devices_.front().frames; }
  std::span<const StageDevices> devices() const { return devices_; }
  std::string name() const;

  /// For one of so many `open_sources` here.
  ReadOptions read_options(const Source& source, int open_sources);
  /// The same, once it is built.
  Cascade::Setup cascade_for(const Source& source, bool is_live, int open_sources);
  void add_stats_to(std::vector<StageStats>& all_stats) const;

 private:
  /// Returns false if the memory ran out, and smaller batches may help.
  bool try_to_build(const LoadModel& load, std::span<const Source> sources, int divisor,
                    RunControl& control);

  const StageTree& tree_;
  const PipelineConfig& config_;
  std::vector<StageDevices> devices_;  ///< For each stage.
  std::once_flag counting_engines_;    ///< It loads a library that only video files need.
  int decoding_engines_ = 0;
  std::int64_t free_bytes_ = 0;  ///< Where frames lie, at the start.
  std::deque<Stage> stages_;
};

}  // namespace framejet
