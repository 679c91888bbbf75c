#pragma once

// A run on real cameras, with a model that reads each test card's number.

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "pipeline/run.hpp"
#include "support/clips.hpp"
#include "support/servers.hpp"

namespace framejet::test {

inline constexpr int kCards = 60;  ///< In each clip, at 30 a second.

/// One record: a frame, or else an event.
struct Seen {
  std::optional<Event::Type> event;
  std::int64_t frame = 0;
  double time = 0;
  int width = 0;
  int card = 0;
  std::int64_t track = 0;
  bool has_timestamp = false;
  double arrival_seconds = 0;  ///< At the listener.
};

class Watching : public testing::Test {
 protected:
  Watching();
  ~Watching() override;

  /// H.264 with a keyframe every ten frames.
  std::string clip(Size size = {160, 120}, const std::string& options = "g=10:bf=0");
  /// It takes no pause of a busy machine for a failure.
  static SourceConfig camera(const std::string& name, const std::string& url);

  void start();
  Summary stop();
  /// Waits for the run to end by itself.
  Summary finish();

  /// Waits for so many more frames of a source.
  bool sees_frames(const std::string& source, int count);
  bool sees_event(const std::string& source, Event::Type type, int times = 1);
  std::vector<Seen> seen(const std::string& source);
  /// Its records, with each run of frames as their width: "160 down up 160".
  std::string story(const std::string& source);
  /// That each frame follows the last, in its number, its card, its time and its track.
  void expect_unbroken(const std::string& source);
  SourceStatus status_of(const std::string& source) const;

  ScratchFolder folder;
  PipelineConfig config;
  std::atomic<int> model_ms = 0;
  std::atomic<int> refusals = 0;  ///< Attempts that met a closed port.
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
