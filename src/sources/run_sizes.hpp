#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "cascade/frame_window.hpp"
#include "sources/source_list.hpp"

// How many sources, frames and threads a run has going at once.

namespace framejet {

/// True for a video that goes on whether or not its frames are taken, as far as that is known
/// before it is opened.
bool is_live(const Source& source);
/// True for one of those that is a file on this machine, and so is sure to open soon.
bool is_paced_file(const Source& source);
/// True for a live source, and for a URL, a pipe or a pushed one. Its frames come when they will.
bool is_stream(const Source& source);
/// True for a stream, and for a file that loops. It cannot wait for its turn.
bool may_never_end(const Source& source);

/// How many devices the sources are spread over.
int replica_count(const PipelineConfig& config);

/// How many files to read at once. `gpu_bytes` is empty on the CPU.
int max_open_files(int cores, std::optional<std::int64_t> gpu_bytes);

/// For each software decoder.
int decoder_threads(int cores, int open_sources, bool on_gpu);

/// Gives a file its share of the GPU's decoding `engines` and of its free memory, unless the
/// configuration says how many decoders it gets.
void share_out_decoders(ReadOptions& options, const PipelineConfig& config, int open_sources,
                        int engines, std::int64_t free_bytes);

/// The largest batch of frames worth building for these sources on a GPU.
int default_batch(std::span<const Source> sources, std::optional<std::int64_t> max_frames);
/// The same for any stage, whose items may be objects or targets.
int default_batch(const StageNode& node, std::span<const Source> sources,
                  std::optional<std::int64_t> max_frames);

/// For each of `open_sources` that feed a model with these `slots` and `max_batch`, and then
/// `later_levels` of stages.
Credits credits_for(int open_sources, int slots, int max_batch, int later_levels = 0);

}  // namespace framejet
