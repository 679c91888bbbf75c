#include "pipeline/source_run.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/trace.hpp"
#include "framejet/error.hpp"
#include "pipeline/run_sizes.hpp"

namespace framejet {

template <typename Step>
void SourceRun::attempt_reading(Step step) {
  std::string message;
  try {
    step();
  } catch (const SourceError& error) {
    message = error.what();
  } catch (const std::exception& error) {
    message = fmt::format("{}: {}", source_.name, error.what());
  }
  // A read that was interrupted fails too, through no fault of the source.
  if (!message.empty() && !shared_.control.is_stopping()) {
    log::error("{}", message);
    work_.summary.error = message;
  }
}

SourceRun::SourceRun(const Source& source, const std::function<std::unique_ptr<Reader>()>& open,
                     const Shared& shared, SourceWork& work)
    : source_(source),
      shared_(shared),
      work_(work),
      images_(shared.outputs.plan(), source, shared.gpu) {
  attempt_reading([&] {
    reader_ = open();
    read_next();
    expected_frames_ = reader_->expected_frames();
  });
  if (const auto most = shared_.max_frames) {
    expected_frames_ = std::min(expected_frames_.value_or(*most), *most);
  }
}

void SourceRun::read_next() {
  const TraceRange range("decode");
  next_frame_ = reader_->read();
  if (next_frame_) {
    work_.summary.hardware_decoding = reader_->uses_hardware();
    shared_.meter.frame_decoded();
  }
}

void SourceRun::run(Cascade& cascade, Reporter& reporter) {
  const Stopwatch stopwatch;
  {
    const std::jthread conductor([&] {
      // After a failure the frames only drain, so that no output has a gap.
      shared_.control.attempt([&] { conduct(cascade, reporter); });
      cascade.window().drain();
    });
    attempt_reading([&] { decode_all(cascade); });
    shared_.control.attempt([&] { cascade.admit_last_offer(); });
    cascade.window().close();
  }
  if (work_.summary.error.empty() && reader_ && reader_->skipped_files()) {
    work_.summary.error = fmt::format("{}: some of its files could not be read", source_.name);
  }
  for (const RuleWatch& watch : reporter.watches()) {
    if (const RuleConfig& rule = watch.config(); !rule.line.empty() || !rule.zone.empty()) {
      work_.summary.rules.push_back({rule.name, watch.counts().in, watch.counts().out});
    }
  }
  finish_sinks();
  work_.track_seconds += cascade.busy_seconds();
  work_.running_seconds = stopwatch.seconds();
}

void SourceRun::decode_all(Cascade& cascade) {
  // A batch waits for a file's next frame, but not for a camera's.
  const auto feed = [&, is_slow = is_stream(source_)] {
    return is_slow ? Feeding() : cascade.feed();
  };
  const bool may_drop = is_live(source_);
  Feeding feeding = feed();
  for (std::int64_t count = 1; next_frame_; ++count) {
    Frame frame = *std::exchange(next_frame_, std::nullopt);
    if (may_drop) {
      work_.summary.dropped_frames += cascade.offer(std::move(frame)) ? 1 : 0;
    } else {
      cascade.admit(std::move(frame));
    }
    if (count == shared_.max_frames) {
      return;
    }
    if (!may_drop && !cascade.window().has_credit()) {
      feeding = {};
      cascade.window().wait_for_credit();
      feeding = feed();
    }
    if (shared_.control.is_stopping()) {
      return;
    }
    const Stopwatch stopwatch;
    read_next();
    work_.decode_seconds += stopwatch.seconds();
  }
}

void SourceRun::conduct(Cascade& cascade, Reporter& reporter) {
  double share_left = 1;
  while (std::unique_ptr<Job> job = cascade.next()) {
    std::vector<Record> records = write_frame(*job, reporter);
    const double share = expected_frames_ > 0 ? std::min(share_left, 1.0 / *expected_frames_) : 0.0;
    share_left -= share;
    ++work_.summary.frames;
    shared_.meter.frame_finished(share, job->begun);
    hand_over(std::move(records));
    cascade.release(std::move(job));
  }
  if (!cascade.has_failed()) {
    std::vector<Record> records;
    write_events(reporter.report_end(cascade.end_tracks()), nullptr, records);
    hand_over(std::move(records));
  }
  shared_.meter.source_finished(share_left);
}

std::vector<Record> SourceRun::write_frame(Job& job, Reporter& reporter) {
  const TraceRange range("output");
  const Stopwatch reporting;
  Report report = reporter.report(job);
  work_.objects += std::ssize(report.result.objects);
  work_.track_seconds += reporting.seconds();

  const Stopwatch writing;
  if (sinks_.empty()) {
    for (const Target& target : shared_.outputs.targets()) {
      sinks_.push_back(shared_.outputs.open(target, source_));
    }
  }
  const Scene scene{job.frame, report.result, reporter.watches()};
  for (const std::unique_ptr<Sink>& sink : sinks_) {
    sink->write(scene);
  }
  std::vector<Record> records(1);
  write_events(std::move(report.events), &scene, records);
  records[0] = std::move(report.result);
  work_.output_seconds += writing.seconds();
  return records;
}

void SourceRun::write_events(std::vector<RaisedEvent> events, const Scene* scene,
                             std::vector<Record>& records) {
  for (RaisedEvent& raised : events) {
    images_.save(raised, scene);
    for (const std::unique_ptr<Sink>& sink : sinks_) {
      sink->write_event(raised.event);
    }
    records.emplace_back(std::move(raised.event));
    ++work_.events;
  }
}

void SourceRun::hand_over(std::vector<Record> records) {
  const Stopwatch stopwatch;
  shared_.results.push(std::move(records));
  work_.output_seconds += stopwatch.seconds();
}

void SourceRun::finish_sinks() {
  // An earlier run's results must not pass for those of a source that has no frames.
  if (work_.summary.frames == 0 && work_.summary.error.empty() && !shared_.control.is_stopping()) {
    log::warning("{}: there are no frames to read", source_.name);
    for (const Target& target : shared_.outputs.targets()) {
      if (target.kind == Target::Kind::kJsonLines || target.kind == Target::Kind::kMotText) {
        sinks_.push_back(shared_.outputs.open(target, source_));
      }
    }
  }
  const Stopwatch stopwatch;
  for (const std::unique_ptr<Sink>& sink : sinks_) {
    shared_.control.attempt([&] { sink->finish(); });
  }
  work_.output_seconds += stopwatch.seconds();
}

}  // namespace framejet
