#include "pipeline/source_run.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/timing/trace.hpp"
#include "cuda/gpu.hpp"
#include "framejet/error.hpp"
#include "sources/inlet.hpp"
#include "sources/run_sizes.hpp"

namespace framejet {

template <typename Step>
void SourceRun::attempt_reading(Step step) {
  std::string message;
  try {
    step();
    return;
  } catch (const SourceError& error) {
    message = error.what();
  } catch (const std::exception& error) {
    message = fmt::format("{}: {}", member_.source.name, error.what());
  }
  check_gpu();
  // A read that was interrupted fails too, through no fault of the source.
  if (!is_stopping()) {
    log::error("{}", message);
    member_.state.update([&](SourceWork& work, SourceStatus&) { work.summary.error = message; });
  }
}

/// A GPU that has failed for good refuses every call. That ends the run, not just this source.
void SourceRun::check_gpu() {
  if (gpu_) {
    commons_.control.attempt([&] { gpu_->free_memory_bytes(); });
  }
}

SourceRun::SourceRun(Member& member, const Open& open, ReadOptions options,
                     const RunCommons& commons, std::optional<std::int64_t> max_frames)
    : member_(member), commons_(commons), gpu_(options.gpu), max_frames_(max_frames) {
  options.stop = member.stop.get_token();
  options.on_down = std::bind_front(&SourceRun::go_down, this);
  attempt_reading([&] {
    const std::shared_ptr<Inlet>& inlet = member.source.inlet;
    reader_ = inlet ? inlet->open(options, max_frames) : open(member.source.media, options);
    is_live_ = reader_->is_camera() || framejet::is_live(member.source);
    member_.state.update([&](SourceWork&, SourceStatus& status) { status.is_live = is_live_; });
    if (!reader_->is_camera()) {
      read_next();
    }
    expected_frames_ = reader_->expected_frames();
  });
  if (!reader_ || !reader_->is_camera()) {
    note_opened();
  }
  if (max_frames) {
    expected_frames_ = std::min(expected_frames_.value_or(*max_frames), *max_frames);
  }
}

void SourceRun::note_opened() {
  if (!std::exchange(has_opened_, true) && member_.origin == Member::Origin::kFirst) {
    commons_.meter.first_source_opened();
  }
}

void SourceRun::read_next() {
  const TraceRange range("decode");
  const Clock::time_point begun = Clock::now();
  next_frame_ = reader_->read();
  if (!next_frame_) {
    return;
  }
  // The wait for a live source's packet is no work, and the first frame belongs to the start-up.
  const std::chrono::duration<double> decoding =
      has_opened_ ? Clock::now() - std::max(begun, next_frame_->arrival.value_or(begun))
                  : Clock::duration();
  if (down_time_) {
    come_up();
  }
  commons_.meter.frame_decoded();
  commons_.journal.note(Journal::Step::kDecode, decoding.count());
  member_.state.update([&](SourceWork& work, SourceStatus& status) {
    status.state = SourceStatus::State::kUp;
    work.summary.hardware_decoding = reader_->uses_hardware();
    work.summary.dropped_frames += reader_->take_dropped_frames();
    work.summary.damaged_frames += reader_->take_damaged_frames();
    work.decode_seconds += decoding.count();
  });
  note_opened();
}

void SourceRun::run(const Cascade::Setup& setup, const StageTree& tree) {
  const Stopwatch stopwatch;
  Cascade& cascade = cascade_.emplace(setup, member_.orders);
  writer_.emplace(member_, tree, commons_, gpu_);
  if (reader_) {  // One frame on offer waits outside the credits.
    reader_->reserve(
        [credits = setup.credits](auto bytes) { return credits.frames_of(bytes) + 1; });
  }
  bool drops_last = false;
  {
    const std::jthread conductor([&] {
      // After a failure the frames only drain, so that no output has a gap.
      commons_.control.attempt([&] { conduct(); });
      cascade.window().drain();
    });
    attempt_reading([&] { decode_all(); });
    drops_last = is_stopping() && cascade.withdraw_offer();
    commons_.control.attempt([&] { cascade.admit_last_offer(); });
    cascade.window().close();
  }
  note_opened();
  member_.state.update([&](SourceWork& work, SourceStatus&) {
    if (work.summary.error.empty() && reader_ && reader_->skipped_files()) {
      work.summary.error =
          fmt::format("{}: some of its files could not be read", work.summary.name);
    }
    work.summary.dropped_frames += drops_last ? 1 : 0;
    work.summary.damaged_frames += reader_ ? reader_->take_damaged_frames() : 0;
    work.track_seconds += cascade.busy_seconds();
  });
  writer_->finish();
  member_.state.update(
      [&](SourceWork& work, SourceStatus&) { work.running_seconds = stopwatch.seconds(); });
}

void SourceRun::decode_all() {
  // A batch waits for a file's next frame, but not for a camera's.
  const auto feed = [&, is_slow = is_stream(member_.source)] {
    return is_slow ? Feeding() : cascade_->feed();
  };
  if (reader_ && reader_->is_camera()) {
    read_next();
  }
  Feeding feeding = feed();
  for (std::int64_t count = 1; next_frame_; ++count) {
    Frame frame = *std::exchange(next_frame_, std::nullopt);
    if (is_live_) {
      offer(std::move(frame));
    } else {
      cascade_->admit(std::move(frame));
    }
    if (count == max_frames_) {
      return;
    }
    if (!is_live_ && !cascade_->window().has_credit()) {
      feeding = {};
      cascade_->window().wait_for_credit();
      feeding = feed();
    }
    if (is_stopping()) {
      return;
    }
    read_next();
  }
}

void SourceRun::offer(Frame frame) {
  if (!member_.state.is_next_in_share()) {
    member_.state.update([](SourceWork& work, SourceStatus&) { ++work.summary.skipped_frames; });
  } else if (cascade_->offer(std::move(frame))) {
    member_.state.update([](SourceWork& work, SourceStatus&) { ++work.summary.dropped_frames; });
  }
}

void SourceRun::go_down(const std::string& cause) {
  const std::string message = fmt::format("{} is down: {}", member_.source.name, cause);
  member_.state.update([&](SourceWork& work, SourceStatus& status) {
    status.state = SourceStatus::State::kDown;
    work.summary.error = message;
  });
  if (down_time_) {
    log::debug("{}", message);
    return;
  }
  down_time_.emplace();
  log::warning("{}", message);
  note_opened();
  check_gpu();
  announce({.type = Event::Type::kDown, .reason = cause});
}

void SourceRun::come_up() {
  const double seconds = std::exchange(down_time_, std::nullopt)->seconds();
  log::info("{} is up, after {:.1f} s", member_.source.name, seconds);
  member_.state.update([](SourceWork& work, SourceStatus&) {
    work.summary.error.clear();
    work.summary.reconnections += work.summary.frames + work.summary.skipped_frames > 0 ? 1 : 0;
  });
  cascade_->note_gap();
  announce({.type = Event::Type::kUp, .seconds = seconds});
}

/// Once every frame is out, the conductor has no use for the writer until the next is admitted.
void SourceRun::announce(Event event) {
  commons_.control.attempt([&] {
    cascade_->admit_last_offer();
    if (cascade_->window().wait_until_empty()) {
      writer_->write_event(std::move(event));
    }
  });
}

void SourceRun::conduct() {
  double share_left = 1;
  while (std::unique_ptr<Job> job = cascade_->next()) {
    const double share = expected_frames_ > 0 ? std::min(share_left, 1.0 / *expected_frames_) : 0.0;
    share_left -= share;
    writer_->write_frame(*job, share);
    cascade_->release(std::move(job));
  }
  if (!cascade_->has_failed()) {
    writer_->write_end(cascade_->end_tracks());
    member_.state.update([&](SourceWork& work, SourceStatus&) {
      work.summary.dropped_frames += cascade_->unfinished_frames();
    });
  }
  commons_.meter.source_finished(share_left);
}

}  // namespace framejet
