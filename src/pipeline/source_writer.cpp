#include "pipeline/source_writer.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/timing/trace.hpp"
#include "config/validation.hpp"
#include "sinks/pictures/kept_pixels.hpp"

namespace framejet {
namespace {

void copy_counts(std::span<const RuleEvaluator> evaluators, std::vector<RuleSummary>& counts) {
  counts.clear();
  for (const RuleEvaluator& evaluator : evaluators) {
    if (const RuleConfig& rule = evaluator.config(); !rule.line.empty() || !rule.zone.empty()) {
      counts.push_back({rule.name, evaluator.counts().in, evaluator.counts().out});
    }
  }
}

/// Lists each rule that can raise an alarm, so that the summary shows those that never did.
void list_alarms(std::span<const Rule> rules, std::vector<AlarmSummary>& alarms) {
  for (const Rule& rule : rules) {
    if (std::ranges::count(reported_events(rule), Event::Type::kTriggered) > 0 &&
        std::ranges::count(alarms, rule.config.name, &AlarmSummary::rule) == 0) {
      alarms.push_back({rule.config.name});
    }
  }
}

bool reports_endings(const StageTree& tree, const Source& source) {
  return std::ranges::any_of(tree.nodes(), [&](const StageNode& node) {
    return node.is_tracked() && node.reports_endings() && runs_on(node, source.config);
  });
}

}  // namespace

SourceWriter::SourceWriter(SourceHandle& handle, const StageTree& tree, const RunContext& context,
                           const std::shared_ptr<cuda::Gpu>& gpu, std::shared_ptr<Footage> footage)
    : handle_(handle),
      context_(context),
      gpu_(gpu),
      is_live_(handle.state.status().is_live),
      reporter_(handle.source.name, tree, handle.rules, gpu, is_live_, handle.source.config.ground),
      progress_(context.resume_log && handle.origin != SourceHandle::Origin::kAdded
                    ? std::make_unique<SourceProgress>(context.resume_log, handle.source,
                                                       context.outputs.plan())
                    : nullptr),
      images_(context.outputs, as_open_source()),
      clips_(context.outputs, as_open_source(), std::move(footage)),
      stored_(context.outputs, as_open_source(), handle.rules,
              reports_endings(tree, handle.source)),
      sinks_(context.outputs, as_open_source()) {
  list_alarms(handle.rules, alarms_);
  if (context.outputs.store() != nullptr) {
    reporter_.keep_crops_for_events();
    // A file is counted anew each time, unless it loops in the place of a camera.
    const Source& source = handle.source;
    if (is_live_ && (!is_paced_file(source) || (source.config.loop && !is_recording(source)))) {
      totals_.emplace(*context.outputs.store(), handle.source.name, reporter_.evaluators());
    }
  }
  handle_.state.update([&](SourceStats& stats, SourceStatus&) {
    copy_counts(reporter_.evaluators(), stats.summary.rules);
  });
}

OpenSource SourceWriter::as_open_source() const {
  return {handle_.source, is_live_, gpu_, handle_.stop.get_token(), progress_.get()};
}

/// Stops a source whose outputs have all failed, unless it can still be watched over HTTP.
void SourceWriter::stop_if_useless() {
  if (sinks_.have_all_failed() && !sinks_.own_failure().empty() &&
      !(is_live_ && context_.outputs.plan().has_server())) {
    handle_.stop.request_stop();
  }
}

void SourceWriter::take_rule_changes() {
  if (std::optional<std::vector<Rule>> rules = handle_.rule_inbox.take()) {
    list_alarms(*rules, alarms_);
    reporter_.change_rules(*std::move(rules), [](const RuleConfig& old, const RuleConfig& changed) {
      return subject_of(old) == subject_of(changed);
    });
    if (totals_) {
      totals_->follow(reporter_.evaluators());
    }
  }
}

void SourceWriter::write_frame(Job& job) {
  const TraceRange range("output");
  take_rule_changes();
  context_.event_log.note(EventLog::Step::kStages, job.age.seconds());
  const Stopwatch reporting;
  Report report = reporter_.report(job);
  const double track_seconds = reporting.seconds();

  const Stopwatch writing;
  const Scene scene{job.frame, report.result, reporter_.evaluators()};
  if (progress_) {
    progress_->begin_frame(job.frame);
  }
  stored_.begin_frame(job.frame);
  clips_.add_frame(scene);
  sinks_.write(scene);
  stop_if_useless();
  std::vector<Record> records(1);
  write_events(std::move(report.events), &scene, records);
  const double output_seconds = writing.seconds();

  const std::chrono::duration<double> total = std::chrono::steady_clock::now() - job.begun;
  context_.stats.frame_finished(job.begun);
  context_.event_log.note(EventLog::Step::kTrack, track_seconds + job.track_seconds);
  context_.event_log.note(EventLog::Step::kOutput, output_seconds);
  context_.event_log.note(EventLog::Step::kTotal, total.count());
  handle_.state.note_record(scene);
  handle_.state.update([&](SourceStats& stats, SourceStatus&) {
    stats.track_seconds += track_seconds;
    stats.output_seconds += output_seconds;
  });
  handle_.state.serve_visitors(scene, gpu_);
  if (context_.keeps_pixels) {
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

void SourceWriter::write_end(std::vector<std::shared_ptr<Track>> tracks, bool is_whole) {
  take_rule_changes();
  stored_.begin_end(is_whole);
  std::vector<Record> records;
  write_events(reporter_.report_end(std::move(tracks)), nullptr, records);
  hand_over(std::move(records));
}

void SourceWriter::write_events(std::vector<RaisedEvent> events, const Scene* scene,
                                std::vector<Record>& records) {
  for (RaisedEvent& raised : events) {
    images_.save(raised, scene);
    clips_.add_event(raised.event, reporter_.evaluators());
  }
  stored_.commit(
      events, scene,
      totals_ ? totals_->take_changes(reporter_.evaluators()) : std::vector<store::RuleTotal>());
  for (RaisedEvent& raised : events) {
    sinks_.write_event(raised.event);
    context_.event_log.note(raised.event);
    if (raised.event.type == Event::Type::kTriggered) {
      for (AlarmSummary& alarm : alarms_) {
        alarm.count += alarm.rule == raised.event.rule ? 1 : 0;
      }
    }
    records.emplace_back(std::move(raised.event));
  }
  handle_.state.update([&](SourceStats& stats, SourceStatus&) {
    stats.events += std::ssize(events);
    copy_counts(reporter_.evaluators(), stats.summary.rules);
  });
}

void SourceWriter::hand_over(std::vector<Record> records) {
  const Stopwatch stopwatch;
  context_.results.push(std::move(records), handle_.stop.get_token());
  handle_.state.update(
      [&](SourceStats& stats, SourceStatus&) { stats.output_seconds += stopwatch.seconds(); });
}

void SourceWriter::finish() {
  const Stopwatch stopwatch;
  // A source without frames still replaces its text files, which may hold an earlier run's results.
  if (const SourceSummary summary = handle_.state.stats().summary;
      summary.frames == 0 && summary.error.empty() && !sinks_.is_open() &&
      !handle_.stop.stop_requested()) {
    log::warning("{}: there are no frames to read", summary.name);
    sinks_.open(/*only_text=*/true);
  }
  images_.close();
  sinks_.close();
  context_.control.attempt([&] {
    clips_.close();
    clips_.finish();
    sinks_.finish();
    images_.finish();
  });
  handle_.state.update([&](SourceStats& stats, SourceStatus&) {
    stats.output_seconds += stopwatch.seconds();
    if (stats.summary.error.empty() && (!is_live_ || sinks_.have_all_failed())) {
      stats.summary.error = sinks_.own_failure().empty() ? images_.failure() : sinks_.own_failure();
    }
  });
  const SourceSummary summary = handle_.state.stats().summary;
  context_.stats.expect_frames(handle_.source, summary.frames);
  context_.stats.add_counts(reporter_.class_counts().summaries(), alarms_);
  if (progress_) {
    // A failure of the run, such as a model's, stops all sources too.
    progress_->finish(/*is_whole=*/summary.error.empty() && !handle_.stop.stop_requested() &&
                      !context_.control.is_stopping());
  }
}

}  // namespace framejet
