#include "pipeline/source_writer.hpp"

#include "base/log.hpp"
#include "base/timing/trace.hpp"
#include "sinks/pictures/kept_pixels.hpp"

namespace framejet {
namespace {

void copy_counts(std::span<const RuleWatch> watches, std::vector<RuleSummary>& counts) {
  counts.clear();
  for (const RuleWatch& watch : watches) {
    if (const RuleConfig& rule = watch.config(); !rule.line.empty() || !rule.zone.empty()) {
      counts.push_back({rule.name, watch.counts().in, watch.counts().out});
    }
  }
}

}  // namespace

SourceWriter::SourceWriter(Member& member, const StageTree& tree, const RunCommons& commons,
                           const std::shared_ptr<cuda::Gpu>& gpu)
    : member_(member),
      commons_(commons),
      gpu_(gpu),
      is_live_(member.state.status().is_live),
      reporter_(member.source.name, tree, member.rules, gpu, is_live_),
      images_(commons.outputs, as_open_source()),
      sinks_(commons.outputs, as_open_source()) {
  member_.state.update([&](SourceWork& work, SourceStatus&) {
    copy_counts(reporter_.watches(), work.summary.rules);
  });
}

OpenSource SourceWriter::as_open_source() const {
  return {member_.source, is_live_, gpu_, member_.stop.get_token()};
}

/// A source whose results can go nowhere ends, unless it can be watched live.
void SourceWriter::stop_if_useless() {
  if (sinks_.have_all_failed() && !sinks_.own_failure().empty() &&
      !(is_live_ && commons_.outputs.plan().has_server())) {
    member_.stop.request_stop();
  }
}

void SourceWriter::write_frame(Job& job, double share) {
  const TraceRange range("output");
  commons_.journal.note(Journal::Step::kStages, job.age.seconds());
  const Stopwatch reporting;
  Report report = reporter_.report(job);
  const double track_seconds = reporting.seconds();

  const Stopwatch writing;
  const Scene scene{job.frame, report.result, reporter_.watches()};
  sinks_.write(scene);
  stop_if_useless();
  std::vector<Record> records(1);
  write_events(std::move(report.events), &scene, records);
  const double output_seconds = writing.seconds();

  const std::chrono::duration<double> total = std::chrono::steady_clock::now() - job.begun;
  commons_.meter.frame_finished(share, job.begun);
  commons_.journal.note(Journal::Step::kTrack, track_seconds + job.track_seconds);
  commons_.journal.note(Journal::Step::kOutput, output_seconds);
  commons_.journal.note(Journal::Step::kTotal, total.count());
  member_.state.note_record(scene);
  member_.state.update([&](SourceWork& work, SourceStatus&) {
    work.track_seconds += track_seconds;
    work.output_seconds += output_seconds;
  });
  member_.state.show(scene, gpu_);
  if (commons_.keeps_pixels) {
    report.result.pixels = std::make_shared<KeptPixels>(job.frame, gpu_);
  }
  records[0] = std::move(report.result);
  hand_over(std::move(records));
}

void SourceWriter::write_event(Event event) {
  std::vector<Record> records;
  write_events({reporter_.raise(std::move(event), "")}, nullptr, records);
  hand_over(std::move(records));
}

void SourceWriter::write_end(std::vector<std::shared_ptr<Track>> tracks) {
  std::vector<Record> records;
  write_events(reporter_.report_end(std::move(tracks)), nullptr, records);
  hand_over(std::move(records));
}

void SourceWriter::write_events(std::vector<RaisedEvent> events, const Scene* scene,
                                std::vector<Record>& records) {
  for (RaisedEvent& raised : events) {
    images_.save(raised, scene);
    sinks_.write_event(raised.event);
    commons_.journal.note(raised.event);
    records.emplace_back(std::move(raised.event));
  }
  member_.state.update([&](SourceWork& work, SourceStatus&) {
    work.events += std::ssize(events);
    copy_counts(reporter_.watches(), work.summary.rules);
  });
}

void SourceWriter::hand_over(std::vector<Record> records) {
  const Stopwatch stopwatch;
  commons_.results.push(std::move(records), member_.stop.get_token());
  member_.state.update(
      [&](SourceWork& work, SourceStatus&) { work.output_seconds += stopwatch.seconds(); });
}

void SourceWriter::finish() {
  const Stopwatch stopwatch;
  // An earlier run's results must not pass for those of a source that has no frames.
  if (const SourceSummary summary = member_.state.work().summary;
      summary.frames == 0 && summary.error.empty() && !sinks_.is_open() &&
      !member_.stop.stop_requested()) {
    log::warning("{}: there are no frames to read", summary.name);
    sinks_.open(/*only_text=*/true);
  }
  images_.close();
  sinks_.close();
  commons_.control.attempt([&] {
    sinks_.finish();
    images_.finish();
  });
  member_.state.update([&](SourceWork& work, SourceStatus&) {
    work.output_seconds += stopwatch.seconds();
    if (work.summary.error.empty() && (!is_live_ || sinks_.have_all_failed())) {
      work.summary.error = sinks_.own_failure().empty() ? images_.failure() : sinks_.own_failure();
    }
  });
}

}  // namespace framejet
