#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "base/timing/stopwatch.hpp"
#include "framejet/pipeline.hpp"
#include "media/reader.hpp"

namespace framejet {

class PictureCopier;

/// Where the threads that push one source's frames meet the one that reads them. A push makes its
/// copy on its own thread, so that the caller's memory is free again when it returns.
class PushQueue {
 public:
  explicit PushQueue(double fps) : fps_(fps) {}

  // For the caller.
  /// Throws a ConfigError with the bare cause.
  PushResult push(const PushedFrame& pushed, std::chrono::milliseconds timeout);
  /// For how long pushes have found no room.
  double refused_seconds() const;
  /// The reader ends after the frames that are here.
  void end();

  // For the source's thread.
  /// Pushes wait for this, which tells where their frames go. The reader must not outlive it.
  std::unique_ptr<Reader> open(const ReadOptions& options, std::optional<std::int64_t> max_frames);
  /// Once it reads no more. Returns how many frames were ever taken.
  std::int64_t close();

 private:
  class FrameReader;

  /// The times of the frames that were taken.
  struct Times {
    std::int64_t frames = 0;
    double origin = 0;      ///< On the caller's clock, as the next two are.
    double last_given = 0;  ///< Those without one count on from it.
    double last = 0;
    std::int64_t last_given_frame = 0;

    /// With one more frame.
    Times after(std::optional<double> given, double fps) const;
  };

  bool has_room() const;
  bool takes_no_more() const { return has_ended_ || stop_.stop_requested(); }
  std::optional<Frame> read();

  double fps_;
  std::optional<std::int64_t> max_frames_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_changed_;
  std::stop_token stop_;
  std::shared_ptr<PictureCopier> copier_;
  std::deque<Frame> frames_;
  Times times_;
  std::optional<Stopwatch> refused_;
  bool is_copying_ = false;  ///< A push is, outside the lock. Others wait for their turn.
  bool has_ended_ = false;
};

}  // namespace framejet
