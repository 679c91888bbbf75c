#include "store/event_writer.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>

#include "base/io/atomic_file.hpp"
#include "base/signals.hpp"
#include "base/timing/sleep.hpp"
#include "store/coverage_table.hpp"
#include "store/retention.hpp"
#include "store/schema.hpp"

namespace framejet::store {
namespace {

/// What may wait for a stalled disk, or for another program that has locked the database.
constexpr std::int64_t kMaxWaitingBytes = 64 << 20;
constexpr std::chrono::seconds kUpkeepPeriod(1);
constexpr std::chrono::seconds kCheckpointPeriod(2);

struct Change {
  std::vector<NewEvent> events;
  /// Runs after the events are inserted. It runs again if the transaction is retried.
  std::function<void(EventTable&)> apply;
  std::int64_t wanted_bytes = 0;  ///< The room to make on the disk.
  std::promise<void> done;
};

int count_events(std::span<const Change> changes) {
  int events = 0;
  for (const Change& change : changes) {
    events += static_cast<int>(change.events.size());
  }
  return events;
}

/// The rows in `files` of the thumbnails that were written.
using Thumbnails = std::map<const NewEvent*, std::int64_t>;

/// Refuses a foreign file before anything is made beside it.
WritableFile lock_store(const std::string& path) {
  check_not_in_use(path);
  Retention::prepare_full_disk(folder_of(path));
  make_folders_for(path);
  open_store(path, Database::Mode::kCreate);
  const std::string lock_path = lock_file_of(path);
  make_folders_for(lock_path);
  WritableFile lock(path, open(lock_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  lock.lock();
  return lock;
}

}  // namespace

struct EventWriter::State {
  explicit State(WriterOptions its_options)
      : options(std::move(its_options)),
        folder(folder_of(options.path)),
        lock(lock_store(options.path)),
        database(open_store(options.path, Database::Mode::kExisting)),
        files(*database, folder),
        retention(*database, files, options, folder) {
    if (!options.now) {
      options.now = [] { return floor<UtcTime::duration>(std::chrono::system_clock::now()); };
    }
    opened_at = options.now();
    if (!has_tables(*database)) {
      create_tables(*database);
      lock.write(utc_text(options.now()) + '\n');
    }
    // A commit survives a kill without an fsync. Checkpoints make it survive a power cut.
    database->execute(fmt::format(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16384;"
        "PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = "
        "{}",
        retention.wal_bytes() / kPageBytes, retention.wal_bytes()));
    retrying({}, [&] { transact([&](EventTable&) { files.discard_unfinished(); }); });
    checkpointer = std::jthread([this](const std::stop_token& stop) { checkpoint_until(stop); });
    writer = std::jthread([this](const std::stop_token& stop) { write_until(stop); });
  }

  Commit submit(Change change) {
    Commit commit = change.done.get_future().share();
    const std::scoped_lock guard(mutex);
    if (waiting_bytes > kMaxWaitingBytes && !change.events.empty()) {
      settle({&change, 1}, fmt::format("{}: it takes events more slowly than they come", path()));
      return commit;
    }
    for (const NewEvent& event : change.events) {
      waiting_bytes += std::ssize(event.record) + std::ssize(event.thumbnail);
    }
    waiting.push_back(std::move(change));
    has_work.notify_one();
    return commit;
  }

  Commit submit(std::function<void(EventTable&)> apply) {
    return submit(Change{.apply = std::move(apply)});
  }

  void settle(std::span<Change> changes, const std::string& error) const {
    if (!error.empty()) {
      options.warn(error);
    }
    if (const int events = count_events(changes); events > 0) {
      options.settled(events, error);
    }
    for (Change& change : changes) {
      error.empty() ? change.done.set_value()
                    : change.done.set_exception(std::make_exception_ptr(OutputError("{}", error)));
    }
  }

  void transact(const std::function<void(EventTable&)>& apply) {
    EventTable events(*database, files);
    apply(events);
    events.commit();
  }

  /// Tries again after making room on a full disk, and until `stop` while the database is locked.
  void retrying(const std::stop_token& stop, const std::function<void()>& step) {
    constexpr int kMaxRecoveries = 2;
    for (int recoveries = 0;;) {
      try {
        step();
        return;
      } catch (const DatabaseError& error) {
        if (error.is_busy() && stop.stop_possible() && !stop.stop_requested()) {
          options.warn(fmt::format("{}: another program has locked it, so events wait", path()));
        } else if (++recoveries > kMaxRecoveries || !retention.recover_from_full_disk()) {
          throw;
        }
      }
    }
  }

  /// A thumbnail that cannot be written is left out. Its row goes into `failed`.
  Thumbnails write_thumbnails(std::span<const Change> changes, std::vector<std::int64_t>& failed) {
    std::map<const NewEvent*, FileTable::Listed> listed;
    for (const Change& change : changes) {
      for (const NewEvent& event : change.events) {
        if (!event.thumbnail.empty()) {
          listed[&event] = {};
        }
      }
    }
    Thumbnails written;
    if (listed.empty()) {
      return written;
    }
    retention.keep_reserve();
    if (!retention.has_room_for_pictures()) {
      options.warn(fmt::format("{}: the disk is full, so new events get no picture", path()));
      return written;
    }
    transact([&](EventTable&) {
      for (auto& [event, file] : listed) {
        file = files.begin_picture(event->id, options.now());
      }
    });
    for (const auto& [event, file] : listed) {
      try {
        publish_file(file.path, event->thumbnail, IfExists::kReplace);
        written[event] = file.id;
      } catch (const FileError& error) {
        options.warn(fmt::format("{}; the event is stored without it", error.what()));
        failed.push_back(file.id);
      }
    }
    return written;
  }

  /// All that has come in meanwhile shares one commit.
  void commit(std::span<Change> changes, const std::stop_token& stop) {
    Thumbnails thumbnails;
    std::vector<std::int64_t> failed;
    const auto apply_all = [&](EventTable& table) {
      for (const Change& change : changes) {
        for (const NewEvent& event : change.events) {
          std::optional<std::int64_t> thumbnail;
          if (const auto found = thumbnails.find(&event); found != thumbnails.end()) {
            thumbnail = found->second;
            files.finish_picture(*thumbnail, std::ssize(event.thumbnail));
          }
          table.insert(event, thumbnail, options.now());
        }
        change.apply(table);
      }
      for (const std::int64_t id : failed) {
        files.discard(id);
      }
    };
    std::string failure;
    try {
      retrying(stop, [&] { thumbnails = write_thumbnails(changes, failed); });
      retrying(stop, [&] { transact(apply_all); });
    } catch (const std::exception& error) {
      failure = error.what();
    }
    std::int64_t wanted_bytes = 0;
    for (const Change& change : changes) {
      wanted_bytes += change.wanted_bytes;
    }
    if (wanted_bytes > 0) {
      keep_up(0, wanted_bytes);
    }
    settle(changes, failure);
  }

  /// Applies the limits, deleting up to `max_events`. Returns whether more is due.
  bool keep_up(int max_events, std::int64_t wanted_bytes = 0) {
    bool is_behind = false;
    try {
      retrying({}, [&] {
        retention.purge();
        is_behind = max_events > 0 && retention.trim(max_events);
        retention.keep_reserve(wanted_bytes);
      });
    } catch (const std::exception& error) {
      options.warn(error.what());
    }
    return is_behind;
  }

  void write_until(const std::stop_token& stop) {
    block_write_signals();
    // Deleting goes in short steps between the commits, but faster than events come.
    constexpr int kTrimStep = 50;
    for (bool is_behind = true;;) {
      std::vector<Change> changes;
      {
        std::unique_lock guard(mutex);
        has_work.wait_for(guard, stop, kUpkeepPeriod,
                          [&] { return is_behind || !waiting.empty(); });
        changes.swap(waiting);
        waiting_bytes = 0;
      }
      if (changes.empty() && stop.stop_requested()) {
        break;
      }
      if (!changes.empty()) {
        commit(changes, lock_waiting.get_token());
      }
      is_behind = keep_up(kTrimStep + 2 * count_events(changes));
    }
    // A short run applies the limits too. What it leaves is the next run's work.
    const auto deadline = std::chrono::steady_clock::now() + kUpkeepPeriod;
    while (keep_up(10 * kTrimStep) && std::chrono::steady_clock::now() < deadline) {
    }
  }

  /// A checkpoint waits for the disk, so it has a thread and a connection of its own. The writer's
  /// own checkpoints then find little to do.
  void checkpoint_until(const std::stop_token& stop) const {
    block_write_signals();
    try {
      const std::unique_ptr<Database> own = open_store(path(), Database::Mode::kExisting);
      while (!stop.stop_requested()) {
        sleep_until(std::chrono::steady_clock::now() + kCheckpointPeriod, stop);
        // After a failure the events stay in the WAL, and the writer reports what is wrong.
        sqlite3_wal_checkpoint_v2(own->handle(), nullptr, SQLITE_CHECKPOINT_PASSIVE, nullptr,
                                  nullptr);
      }
    } catch (const std::exception& error) {
      options.warn(error.what());
    }
  }

  const std::string& path() const { return options.path; }

  WriterOptions options;
  UtcTime opened_at;
  const std::string folder;
  WritableFile lock;
  std::unique_ptr<Database> database;
  FileTable files;
  Retention retention;

  std::mutex mutex;
  std::condition_variable_any has_work;
  std::vector<Change> waiting;
  std::int64_t waiting_bytes = 0;
  std::stop_source lock_waiting;

  std::jthread checkpointer;
  std::jthread writer;
};

EventWriter::EventWriter(WriterOptions options)
    : state_(std::make_unique<State>(std::move(options))) {}

EventWriter::~EventWriter() { stop_waiting_for_locks(); }

const std::string& EventWriter::path() const { return state_->path(); }
const std::string& EventWriter::folder() const { return state_->folder; }
UtcTime EventWriter::opened_at() const { return state_->opened_at; }
void EventWriter::stop_waiting_for_locks() { state_->lock_waiting.request_stop(); }

EventWriter::Commit EventWriter::add(std::vector<NewEvent> events, std::vector<RuleTotal> totals,
                                     std::vector<std::string> replaced) {
  auto apply = [&database = *state_->database, totals = std::move(totals),
                replaced = std::move(replaced)](EventTable& table) {
    for (const RuleTotal& total : totals) {
      database.run("REPLACE INTO totals VALUES (?, ?, ?, ?, ?)", total.source, total.rule,
                   total.direction, total.label, total.count);
    }
    for (const std::string& id : replaced) {
      table.remove_if_present(id);
    }
  };
  return state_->submit(Change{std::move(events), std::move(apply)});
}

EventWriter::Commit EventWriter::begin_coverage(Coverage stretch) {
  return state_->submit([&state = *state_, stretch = std::move(stretch)](EventTable&) {
    insert_stretch(*state.database, stretch, state.options.now());
  });
}

EventWriter::Commit EventWriter::extend_coverage(std::vector<Coverage> stretches) {
  return state_->submit([&state = *state_, stretches = std::move(stretches)](EventTable&) {
    for (const Coverage& stretch : stretches) {
      extend_stretch(*state.database, stretch);
    }
  });
}

EventWriter::Commit EventWriter::remove_coverage(std::vector<CoveredPart> parts) {
  return state_->submit([&state = *state_, parts = std::move(parts)](EventTable&) {
    for (const CoveredPart& part : parts) {
      cut_stretch(*state.database, part);
    }
  });
}

EventWriter::Commit EventWriter::begin_clip(std::string path, std::string boxes) {
  return state_->submit([&files = state_->files, path = std::move(path),
                         boxes = std::move(boxes)](EventTable&) { files.begin_clip(path, boxes); });
}

EventWriter::Commit EventWriter::finish_clip(std::string path) {
  return state_->submit([&state = *state_, path = std::move(path)](EventTable&) {
    state.files.finish_clip(path, state.options.now());
  });
}

EventWriter::Commit EventWriter::abandon_clip(std::string path) {
  return state_->submit(
      [&files = state_->files, path = std::move(path)](EventTable&) { files.abandon_clip(path); });
}

EventWriter::Commit EventWriter::make_room(std::int64_t bytes) {
  return state_->submit(Change{.apply = [](EventTable&) {}, .wanted_bytes = bytes});
}

EventWriter::Commit EventWriter::save_setting(SettingKind kind, SavedSetting setting) {
  return state_->submit(
      [&database = *state_->database, kind, setting = std::move(setting)](EventTable&) {
        database.run(
            "INSERT INTO settings VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET definition = ?3",
            word_for(kind), setting.name, setting.definition);
      });
}

EventWriter::Commit EventWriter::remove_setting(SettingKind kind, std::string name) {
  return state_->submit([&database = *state_->database, kind, name = std::move(name)](EventTable&) {
    database.run("DELETE FROM settings WHERE kind = ? AND name = ?", word_for(kind), name);
  });
}

EventWriter::Commit EventWriter::remove_totals(std::string source, std::string rule) {
  return state_->submit([&database = *state_->database, source = std::move(source),
                         rule = std::move(rule)](EventTable&) {
    database.run("DELETE FROM totals WHERE ?1 IN ('', source) AND ?2 IN ('', rule)", source, rule);
  });
}

}  // namespace framejet::store
