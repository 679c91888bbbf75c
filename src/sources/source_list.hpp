#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "media/reader.hpp"

namespace framejet {

class PushQueue;

/// One sequence of frames. A configured folder or pattern may expand to many.
struct Source {
  SourceConfig config;
  MediaSource media;
  std::string name;                       ///< As records show it. Unique in the run.
  std::string file_name;                  ///< `{source}` in output paths. Unique too.
  std::shared_ptr<PushQueue> push_queue;  ///< Only for a pushed source, whose `media` is a dummy.
  /// With `--resume`: the sorted frame numbers of the images that `media` no longer lists.
  std::vector<std::int64_t> finished_frames;
  /// The pages of its image files beyond the first of each. Counted only in a run of few files.
  std::int64_t further_pages = 0;
  std::optional<UtcTime> start;  ///< Its `start_time`, which replaces the time in its metadata.

  std::int64_t expected_images() const { return std::ssize(media.files) + further_pages; }
};

/// A job of more frames than this gets full batches, and kernels made for its own layers.
inline constexpr std::int64_t kFewFrames = 32;

/// Gives a frame of a source with `finished_frames` the number and time that it would have had
/// among all the images: it passes over the numbers that are taken.
void number_after_finished(const Source& source, Frame& frame);

/// Whether the source's frames keep coming even if unread, as far as is known before opening.
bool is_live(const Source& source);
/// Whether the source is a local file played at its own frame rate (`realtime`).
bool is_paced_file(const Source& source);
/// Whether frames come at the sender's pace: a live or pushed source, a URL or a pipe.
bool is_stream(const Source& source);
/// Whether the source is a stream or a looping file, which cannot share a worker thread.
bool may_never_end(const Source& source);
/// Whether the source is local files whose events keep their times from run to run. A `realtime`
/// file without a `start_time` is not: it stands for a camera, and its events happen now.
bool is_recording(const Source& source);

struct SourceList {
  struct Missing {
    std::string name;
    std::string uri;
    std::string error;
  };

  std::vector<Source> found;
  std::vector<Missing> missing;
};

using FindSources = std::function<std::vector<MediaSource>(const std::string& uri)>;

SourceList list_sources(std::span<const SourceConfig> configs, const FindSources& find);

/// A distinct, shell-safe name without extension for each path: its stem, where that is unique.
std::vector<std::string> distinct_file_names(std::span<const std::string> paths);

}  // namespace framejet
