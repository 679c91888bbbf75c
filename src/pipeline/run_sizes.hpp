#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "pipeline/frame_window.hpp"
#include "pipeline/source_list.hpp"

// How many sources, frames and threads a run has going at once.

namespace framejet {

/// True for a URL, a pipe or a device. It may never end, so it cannot wait for its turn.
bool is_stream(const Source& source);

/// How many files to read at once. `gpu_bytes` is empty on the CPU.
int max_open_files(int cores, std::optional<std::int64_t> gpu_bytes);

/// For each software decoder.
int decoder_threads(int cores, int open_sources, bool on_gpu);

/// The largest batch worth building for these sources on a GPU.
int default_batch(std::span<const Source> sources, std::optional<std::int64_t> max_frames);

/// For each of `open_sources` that feed a detector with these `slots` and `max_batch`.
Credits credits_for(int open_sources, int slots, int max_batch);

}  // namespace framejet
