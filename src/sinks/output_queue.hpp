#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <thread>

#include "sinks/output_monitor.hpp"

namespace framejet {

/// One record, picture or frame of video on its way to a file.
struct OutputItem {
  std::string lines;            ///< Of a text output.
  std::function<void()> write;  ///< Of any other: it is called on the queue's thread.
  std::int64_t held_bytes = 0;  ///< The memory that `write` keeps.
  std::string path;             ///< Of a picture.
  bool is_live = false;         ///< A live source's item is dropped where a file's waits.
  bool is_event = false;        ///< Events still get in when there is no room for frames.
};

/// The end of a queue. Only the queue's thread calls it, and it reports failures by throwing.
class OutputDestination {
 public:
  enum class Recovery { kGiveUp, kRetryItem, kSkipItem };

  virtual ~OutputDestination() = default;

  /// Writes some of the first items, and returns how many. It is also called without any: at the
  /// start, and then a few times a second.
  virtual std::size_t write(std::span<const OutputItem> items) = 0;
  virtual void close() {}
  /// What to do after `write` has thrown. A cause `is_transient` if it may go away by itself.
  virtual Recovery recovery(bool is_transient) const = 0;
  /// After a failure: whether the items that it has taken since are proof that it works again.
  virtual bool has_recovered() const { return true; }

  /// Whether a reader sets its pace. A stop waits for a disk, but not for a reader.
  std::atomic<bool> is_pipe = false;
};

/// Takes items to a destination on a thread of its own, in bounded memory. A live source never
/// waits for it, and what it loses is counted. A file waits for room, and loses nothing.
class OutputQueue {
 public:
  struct Options {
    std::shared_ptr<OutputMonitor> monitor;
    std::int64_t capacity_bytes = 0;  ///< For the frames of live sources. Events get twice that.
    /// Whether the items are costly to write. They are then written one by one as they come, and a
    /// stop drops a live source's backlog. Cheap ones are gathered for a few milliseconds.
    bool is_costly = false;
    std::stop_token stop;  ///< After it, nothing waits long.
  };

  OutputQueue(Options options, std::unique_ptr<OutputDestination> destination);
  OutputQueue(const OutputQueue&) = delete;
  OutputQueue& operator=(const OutputQueue&) = delete;
  /// Finishes too, but cannot report a failure.
  ~OutputQueue();

  /// Returns false if the item was dropped. A file waits for room until `stop`, which is its own.
  /// Once the destination has given up, this throws its error. Any thread may call it.
  bool push(OutputItem item, const std::stop_token& stop);
  /// No more will come. It starts the clock of `finish`, so that several queues can share it.
  void close();
  /// Waits for what is left, and throws if the destination has given up. A thread that is stuck in
  /// the destination is left behind.
  void finish();

 private:
  class State;

  void end_thread();

  std::shared_ptr<OutputMonitor> monitor_;
  std::shared_ptr<State> state_;  ///< The thread shares it.
  std::thread thread_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace framejet
