#pragma once

#include <span>
#include <string>
#include <vector>

#include "cascade/stage.hpp"

namespace framejet {

/// The device for decoded frames: a GPU if any stage may use one. `usual` replaces `auto`.
Device first_device(std::span<const StageConfig> stages, const Device& usual = {});

/// Opens each stage's device. `auto` means `usual`, else a GPU that another stage names, else the
/// best device. Frames live on `first_device`; other devices get copies of crops.
std::vector<StageDevices> open_devices(const StageTree& tree, const Device& usual);

/// Each device once: "cuda:0 (NVIDIA H100), cpu".
std::string describe_devices(std::span<const StageDevices> devices);

}  // namespace framejet
