#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/event_reader.hpp"

namespace framejet::store {

struct NewEvent {
  std::string id;
  UtcTime at;
  std::string source;
  std::string rule;
  std::string type;
  std::string label;
  std::vector<std::string> texts;
  std::string record;
  int width = 0;
  int height = 0;
  std::string thumbnail;  ///< The bytes of a JPEG, or nothing.
  std::string image;      ///< The path of a picture that the store did not make.
  std::string clip;       ///< A path that was given to `begin_clip`.
  double clip_time = 0;
  /// Names the recording that it came from, for `EventReader::findings`.
  std::optional<std::string> origin;
};

struct WriterOptions {
  std::string path;
  std::optional<double> retain_seconds;
  std::optional<std::int64_t> max_bytes;
  /// Is told of what was lost or deleted for lack of space, and of errors. Any thread calls it.
  std::function<void(const std::string& message)> warn = [](const std::string&) {};
  /// Is told how many events a commit held, and why they were lost. No `error` means success.
  std::function<void(std::int64_t events, const std::string& error)> settled =
      [](std::int64_t, const std::string&) {};
  std::function<UtcTime()> now;  ///< If empty, the system's clock.
};

/// The one writer of a store. Its thread makes the changes in the order of the calls, and applies
/// the limits. Thread-safe.
class EventWriter {
 public:
  /// Ready once the change is committed, and so outlasts a kill. It holds an OutputError if the
  /// change was lost. Nobody has to wait for it.
  using Commit = std::shared_future<void>;

  /// Creates the store if need be. Throws an OutputError if another run is writing to it, or if it
  /// is another program's database or of a later version; the file is then untouched.
  explicit EventWriter(WriterOptions options);
  /// Commits what is waiting.
  ~EventWriter();

  const std::string& path() const;
  /// The folder beside the database, for its pictures and clips.
  const std::string& folder() const;
  UtcTime opened_at() const;
  /// From now on, a change is lost if another program has locked the database.
  void stop_waiting_for_locks();

  /// `totals` replace those with the same source, rule, direction and label, and the events with
  /// the ids in `replaced` are deleted, all in the same commit.
  Commit add(std::vector<NewEvent> events, std::vector<RuleTotal> totals = {},
             std::vector<std::string> replaced = {});

  Commit begin_coverage(Coverage stretch);
  /// Moves the ends of stretches that were begun, unless the limits have deleted them since.
  Commit extend_coverage(std::vector<Coverage> stretches);
  /// Cuts these parts out of their stretches. What lies before or after one stays.
  Commit remove_coverage(std::vector<CoveredPart> parts);

  /// Call before an event names the clip. `boxes` is a second file that comes and goes with it, or
  /// empty. The store counts and deletes only clips within `folder()`; there it also removes what a
  /// killed run left of them.
  Commit begin_clip(std::string path, std::string boxes = "");
  /// Call once both files are complete at their paths. Only then do its events show the clip.
  Commit finish_clip(std::string path);
  /// For a clip that could not be written.
  Commit abandon_clip(std::string path);
  /// Deletes the oldest clips until `bytes` more fit on the disk. Call it before retrying a write.
  Commit make_room(std::int64_t bytes);

  Commit save_setting(SettingKind kind, SavedSetting setting);
  Commit remove_setting(SettingKind kind, std::string name);
  /// An empty `source` or `rule` stands for all.
  Commit remove_totals(std::string source, std::string rule);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

inline bool is_settled(const EventWriter::Commit& commit) {
  return commit.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace framejet::store
