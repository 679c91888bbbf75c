#pragma once

// A fixture that runs a pipeline on real streams, with a model that reads test cards' numbers.

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "pipeline/run.hpp"
#include "support/clips.hpp"
#include "support/servers.hpp"

namespace framejet::test {

inline constexpr int kCards = 60;  ///< Frames in each clip, at 30 fps.

/// A summary of one record, which is a frame unless `event` is set.
struct Seen {
  std::optional<Event::Type> event;
  std::int64_t frame = 0;
  double time = 0;
  int width = 0;
  int card = 0;
  std::int64_t track = 0;
  bool has_timestamp = false;
  double arrival_seconds = 0;  ///< When the test received the record.
};

class Watching : public testing::Test {
 protected:
  Watching();
  ~Watching() override;

  /// Writes an H.264 clip, by default with a keyframe every ten frames.
  std::string clip(Size size = {160, 120}, const std::string& options = "g=10:bf=0");
  /// A source with a long timeout, so that a busy machine does not cause a reconnection.
  static SourceConfig camera(const std::string& name, const std::string& url);

  void start();
  Summary stop();
  /// Waits for the run to end by itself.
  Summary finish();

  /// Waits for `count` more frames of a source.
  bool sees_frames(const std::string& source, int count);
  bool sees_event(const std::string& source, Event::Type type, int times = 1);
  std::vector<Seen> seen(const std::string& source);
  /// Summarises a source's events, with each run of frames as its width: "160 down up 160".
  std::string story(const std::string& source);
  /// Expects consecutive frame numbers, cards and times, and a single track.
  void expect_unbroken(const std::string& source);
  SourceStatus status_of(const std::string& source) const;

  ScratchFolder folder;
  PipelineConfig config;
  std::atomic<int> model_ms = 0;
  std::atomic<int> refusals = 0;  ///< Counts connection attempts that met a closed port.
  std::optional<framejet::Run> run;

 private:
  void note(const Record& record);

  std::mutex mutex_;
  std::map<std::string, std::vector<Seen>> seen_;
  std::jthread listener_;
  Stopwatch stopwatch_;
  int clips_ = 0;
};

}  // namespace framejet::test
