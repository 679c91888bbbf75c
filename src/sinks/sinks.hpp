#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "sinks/pictures/annotator.hpp"
#include "sinks/pictures/image_output.hpp"
#include "sources/source_list.hpp"

namespace framejet {

class Publisher;

/// Takes one source's results in frame order, on one thread. It throws an OutputError only when it
/// has failed for good.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void write(const Scene& scene) = 0;
  virtual void write_event(const Event& /*event*/) {}
  /// No more will come. All of a source's sinks are closed first, so that their waits overlap.
  virtual void close() {}
  virtual void finish() {}
};

/// The lines of one frame in MOTChallenge's text format. A tracked stage gives only its tracks, and
/// any other gives the id -1. Several tracked stages take turns with the ids. Children and lost
/// targets are left out.
std::string to_mot_text(const FrameResult& result, std::span<const std::string> tracked_stages);

/// One source's way into a text output.
struct LineAccess {
  std::shared_ptr<OutputQueue> file;
  bool owns_file = false;  ///< If not, other sources write to it too.
  bool is_live = false;
  std::stop_token stop;
};

std::unique_ptr<Sink> make_json_sink(LineAccess access, OutputConfig::Send send);
/// `tracked_stages` must outlive it.
std::unique_ptr<Sink> make_mot_sink(LineAccess access, std::span<const std::string> tracked_stages);
std::unique_ptr<Sink> make_broker_sink(Publisher& publisher, const OutputConfig& output,
                                       const Source& source, bool is_live);
/// `gpu` is where the frames lie, or null.
std::unique_ptr<Sink> make_video_sink(std::unique_ptr<VideoWriter> video,
                                      std::shared_ptr<cuda::Gpu> gpu);
std::unique_ptr<Sink> make_image_sink(ImageOutput::Options options,
                                      std::function<std::string(const Frame&)> path_for,
                                      std::shared_ptr<cuda::Gpu> gpu);

}  // namespace framejet
