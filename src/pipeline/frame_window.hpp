#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "framejet/decoder.hpp"
#include "media/frame.hpp"

namespace framejet {

/// How much one source may have between decoding and output.
struct Credits {
  int frames = 1;
  std::int64_t bytes = 1;  ///< The frame that passes this is the last to be let in.
};

/// The frames that one source has under way. Its decoder adds them, the stages answer them in any
/// order, and they leave in the order in which they came.
class FrameWindow {
 public:
  struct Job {
    Frame frame;
    std::vector<std::vector<Detection>> answers;  ///< One for each stage.
    int unanswered = 0;
    bool failed = false;
  };

  /// The place for one stage's answer to one frame. Each must be used exactly once.
  struct Ticket {
    FrameWindow* window;
    Job* job;
    int stage;

    void answer(std::vector<Detection> detections) const;
    void fail() const;
  };

  explicit FrameWindow(Credits credits) : credits_(credits) {}

  bool has_credit() const;
  void wait_for_credit();
  Job& add(Frame frame, int stages);
  /// No more will be added.
  void close();

  /// Waits until the oldest frame has all its answers. Null once all have left a closed window.
  const Job* wait_for_oldest();
  /// Lets go of that frame's pixels, and returns its credit.
  void remove_oldest();

 private:
  bool has_credit_locked() const;
  void settle(Job& job, bool failed);

  Credits credits_;
  mutable std::mutex mutex_;
  std::condition_variable credit_returned_;
  std::condition_variable oldest_answered_;
  std::deque<Job> jobs_;  // A deque never moves its elements, so tickets stay valid.
  std::int64_t bytes_ = 0;
  bool closed_ = false;
};

}  // namespace framejet
