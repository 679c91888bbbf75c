#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cascade/tracks/sot_targets.hpp"
#include "pipeline/source_state.hpp"
#include "sources/source_list.hpp"

namespace framejet {

/// One source of a run.
struct SourceHandle {
  enum class Origin {
    kFirst,   ///< It is configured, and opens at the start.
    kQueued,  ///< It is configured, and waits for its turn.
    kMissing,
    kAdded,
  };

  SourceHandle(Source its_source, std::vector<Rule> its_rules, Origin its_origin);

  Source source;
  std::vector<Rule> rules;
  Origin origin;
  TargetCommands target_commands;
  SourceState state;
  std::stop_source stop;
  std::atomic<int> replica = -1;  ///< Where it runs, once it does.
};

/// The sources of a run, and the threads that run them. One that may never end gets a thread at
/// once, and files take turns on a few. Any thread may call it.
class SourceRegistry {
 public:
  using Handles = std::vector<std::shared_ptr<SourceHandle>>;

  /// `run` takes a member to its end, and does not throw. `on_closed` is called once, when the last
  /// has ended and no more may come.
  SourceRegistry(std::function<void(SourceHandle&)> run, std::function<void()> on_closed)
      : run_(std::move(run)), on_closed_(std::move(on_closed)) {}

  void set_most_files(int limit) { max_files_ = limit; }
  /// False if it is closed.
  bool add(const std::shared_ptr<SourceHandle>& handle);
  /// Stops it, and waits for its end. False if someone else has removed it.
  bool remove(const std::shared_ptr<SourceHandle>& handle);
  /// Removes added members that have ended, the oldest first, until so many are left.
  Handles trim_ended(std::size_t limit);

  /// From now on, it closes once all its members have ended.
  void close_when_idle();
  /// Stops all members too, and takes no more.
  void stop();
  /// Until it is closed, and its threads are gone.
  void join();

  Handles handles() const;
  /// Those that have a thread.
  Handles running() const;
  int running_count() const;
  std::shared_ptr<SourceHandle> find(const std::string& name) const;

 private:
  struct Worker {
    std::shared_ptr<SourceHandle> handle;  ///< Null once the thread has nothing left to do.
    std::jthread thread;
  };

  void run_worker(std::list<Worker>::iterator worker, bool is_pooled);
  bool is_running(const std::shared_ptr<SourceHandle>& handle) const;
  bool erase(const std::shared_ptr<SourceHandle>& handle);
  void close_if_idle();

  std::function<void(SourceHandle&)> run_;
  std::function<void()> on_closed_;
  int max_files_ = 1;

  mutable std::mutex mutex_;
  std::condition_variable has_changed_;
  std::list<std::shared_ptr<SourceHandle>> handles_;
  /// Missing sources may share a name with others.
  std::multimap<std::string, decltype(handles_)::iterator> by_name_;
  std::deque<std::shared_ptr<SourceHandle>>
      ended_;  ///< The added ones that have, the oldest first.
  std::deque<std::shared_ptr<SourceHandle>> waiting_;
  int open_files_ = 0;
  bool may_close_ = false;
  bool is_stopping_ = false;
  bool is_closed_ = false;
  std::list<Worker> workers_;
  std::list<Worker> ended_workers_;  ///< Their threads are yet to be joined.
};

}  // namespace framejet
