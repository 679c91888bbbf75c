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
#include "pipeline/changes/rule_changes.hpp"
#include "pipeline/source_state.hpp"
#include "sources/source_list.hpp"

namespace framejet {

struct SourceHandle {
  enum class Origin {
    kFirst,   ///< Configured, and opened at the start.
    kQueued,  ///< Configured, and waiting for a free worker.
    kMissing,
    kAdded,
  };

  SourceHandle(Source its_source, std::vector<Rule> its_rules, Origin its_origin);

  /// Shows the rules in the status at once. The source applies them from its next frame on.
  void change_rules(std::vector<Rule> changed);
  /// Brings `rules` up to date, until the source has started.
  void take_changed_rules();

  Source source;
  std::vector<Rule> rules;      ///< The ones that it starts with. Only its own thread uses them.
  std::vector<Rule> own_rules;  ///< The ones that it was added with, as they are now.
  RuleInbox rule_inbox;
  Origin origin;
  std::atomic<bool> is_saved = false;     ///< The next run with this store adds it again.
  std::atomic<bool> is_restored = false;  ///< An earlier run added it.
  TargetCommands target_commands;
  SourceState state;
  std::stop_source stop;
  std::atomic<int> replica = -1;  ///< The index of its DeviceReplica, once it runs.
};

/// Owns a run's sources and their threads. A source that may never end gets its own thread, and
/// files share a small pool. Thread-safe.
class SourceRegistry {
 public:
  using Handles = std::vector<std::shared_ptr<SourceHandle>>;

  /// `run` processes one source to its end, and must not throw. `on_closed` is called once, when
  /// the last source has ended and no more can be added.
  SourceRegistry(std::function<void(SourceHandle&)> run, std::function<void()> on_closed)
      : run_(std::move(run)), on_closed_(std::move(on_closed)) {}

  void set_max_files(int limit) { max_files_ = limit; }
  /// Returns false if the registry has stopped or closed.
  bool add(const std::shared_ptr<SourceHandle>& handle);
  /// Stops the source and waits for it. Returns false if another thread removed it first.
  bool remove(const std::shared_ptr<SourceHandle>& handle);
  /// Removes the oldest sources that were added at run time and have ended, until `limit` remain.
  Handles trim_ended(std::size_t limit);

  void close_when_idle();
  /// Stops all sources, and refuses new ones.
  void stop();
  void join();

  Handles handles() const;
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
  /// A multimap, since a source that was not found may repeat a name.
  std::multimap<std::string, decltype(handles_)::iterator> by_name_;
  std::deque<std::shared_ptr<SourceHandle>> ended_;
  std::deque<std::shared_ptr<SourceHandle>> waiting_;
  int open_files_ = 0;
  bool may_close_ = false;
  bool is_stopping_ = false;
  bool is_closed_ = false;
  std::list<Worker> workers_;
  std::list<Worker> ended_workers_;  ///< Their threads are yet to be joined.
};

}  // namespace framejet
