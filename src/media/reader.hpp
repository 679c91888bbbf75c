#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "media/frame.hpp"

namespace framejet {

namespace cuda {
class Gpu;
}

/// One sequence of frames.
struct MediaSource {
  enum class Kind { kVideo, kImage, kImageSet };

  Kind kind = Kind::kVideo;
  std::string name;                ///< The path or pattern as given, or a URL without credentials.
  std::vector<std::string> files;  ///< One path or URL; for a set, its images in natural order.
};

/// What a path, folder, pattern, URL or device stands for: one set for all its images, and a source
/// for each video. A file that exists is never taken for a pattern or a URL. Throws SourceError if
/// there is nothing.
std::vector<MediaSource> find_sources(const std::string& uri);

enum class DecoderChoice {
  kAuto,      ///< NVDEC where there is a GPU and it can; otherwise software, and the log says why.
  kHardware,  ///< NVDEC for video, or a SourceError.
  kSoftware,
};

/// How to reach a URL or a device.
struct Access {
  std::string user;  ///< With the password, in place of those in the URL.
  std::string password;
  bool over_udp = false;  ///< For RTSP.
  double timeout_seconds = 3;
  std::optional<bool> is_camera;  ///< If empty, as it looks.
  bool verifies_tls = true;
  std::string ca_file;  ///< If empty, the system's authorities.
};

/// Whether it is known to be one before it is opened. An HTTP URL may yet turn out to be.
bool is_camera(const MediaSource& source, std::optional<bool> as_told);

struct ReadOptions {
  /// Where frames are delivered. If null, in host memory.
  std::shared_ptr<cuda::Gpu> gpu;
  DecoderChoice decoder = DecoderChoice::kAuto;
  int software_threads = 1;
  /// The part to read, in the source's own time. Indexes and times still count from its start.
  double from_seconds = 0;
  std::optional<double> to_seconds;
  std::stop_token stop;  ///< Ends a read that waits for input.
  /// A video's packets come no sooner than their times, counted from the second read.
  bool realtime = false;

  /// The most that may share a file of H.264 or HEVC, which is then split at its keyframes.
  int decoders = 1;
  int min_frames_per_decoder = 0;
  /// Of the frames that such decoders have ready before their turn.
  std::int64_t max_waiting_bytes = std::int64_t{1} << 30;

  bool loop = false;  ///< A video file starts again at its end, and its clock runs on.
  Access access;
  /// Called from within a read, in order with the frames, whenever a camera fails or stays away.
  std::function<void(const std::string& cause)> on_down = [](const std::string&) {};
  /// FFmpeg's names, with commas between. One that suits a video is used in place of any other.
  std::string named_decoders;
  bool unified_memory = false;  ///< On a GPU, frames lie in host memory that it maps.
  /// Is offered each GPU decoder that has done its work, which stays open for as long as it is
  /// kept. Closing one takes 25 ms, and only one closes at a time. Any thread may call it.
  std::function<void(std::shared_ptr<void>)> on_finished_decoder;

  std::optional<int> stream;         ///< Among the video streams, from 0. If empty, the largest.
  std::optional<double> frame_rate;  ///< Replaces the source's timestamps.
  std::optional<double> aspect;      ///< Replaces the source's displayed width over height.
};

/// Throws a ConfigError unless FFmpeg has each of them.
void check_named_decoders(const std::string& names);

/// How many videos the GPU can decode at full speed at once, or 0.
int count_hardware_decoders(const cuda::Gpu& gpu);

/// The part to read includes `from_seconds`, and ends before `to_seconds`.
bool is_before_range(double time, const ReadOptions& options);
bool is_after_range(double time, const ReadOptions& options);

/// Reads one source, on one thread at a time. Its pool of pictures grows to the most frames that
/// the caller holds at once, so the caller bounds the memory, and a steady run allocates none.
class Reader {
 public:
  /// How many frames of a size the caller may still hold when it reads the next.
  using MaxHeldFrames = std::function<int(std::int64_t frame_bytes)>;

  virtual ~Reader() = default;

  /// The next frame in display order, or nothing at the end. Damage that costs only some frames is
  /// logged. Throws a one-line SourceError, which names the source, if it cannot go on; the frames
  /// before a cut come first. A camera has no end but a stop, and is waited for while it is down.
  virtual std::optional<Frame> read() = 0;

  /// For a progress bar, where it can be told.
  virtual std::optional<std::int64_t> expected_frames() const = 0;
  /// True if a file of a set could not be read. Each was logged as an error, and skipped.
  virtual bool skipped_files() const = 0;
  /// True if NVDEC decoded the last frame.
  virtual bool uses_hardware() const = 0;
  virtual bool is_camera() const { return false; }
  /// Those of a camera that were not even decoded, since the last call.
  virtual std::int64_t take_dropped_frames() { return 0; }
  /// Those that were left out for want of their reference frames, since the last call.
  virtual std::int64_t take_damaged_frames() { return 0; }
  /// Has a camera on a GPU fill its pool as its decoder opens. The stall that needs the whole pool
  /// may come weeks later, when the memory is no longer to be had.
  virtual void reserve(const MaxHeldFrames& /*max_held*/) {}
};

/// Throws a one-line SourceError that names the source and the cause.
std::unique_ptr<Reader> open_reader(const MediaSource& source, const ReadOptions& options);

}  // namespace framejet
