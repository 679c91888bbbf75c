#include "sinks/store/event_store.hpp"

#include <filesystem>
#include <limits>

#include "base/timing/stopwatch.hpp"
#include "framejet/json.hpp"
#include "media/subfolders.hpp"
#include "sinks/event_words.hpp"
#include "sinks/resume/source_progress.hpp"
#include "sinks/store/file_origin.hpp"
#include "store/schema.hpp"

namespace framejet {
namespace {

constexpr int kThumbnailWidth = 480;
/// Further events of one frame share a thumbnail that highlights none, so a crowd costs little.
constexpr int kMaxHighlightsPerFrame = 4;
/// A camera's packet queue absorbs a stall of this length without loss.
constexpr double kMaxCommitWaitSeconds = 1.5;
constexpr std::chrono::seconds kMaxWaitAfterStop(5);
constexpr double kEndOfTime = std::numeric_limits<double>::infinity();
/// Stored times are rounded, those of the coverage to milliseconds.
constexpr double kStoredTimeSlack = 0.002;

class StoreOutput final : public Output {
 public:
  explicit StoreOutput(OutputContext its_context)
      : Output(std::move(its_context)),
        writer_(std::make_shared<store::EventWriter>(writer_options())) {
    if (const auto marker = std::filesystem::path(writer_->folder()) / kResultsMarker;
        !exists(marker)) {
      publish_file(marker, "", IfExists::kReplace);
    }
    context.monitor->count_file(writer_->path());
  }

  std::shared_ptr<store::EventWriter> store() override { return writer_; }
  std::unique_ptr<Sink> open_sink(const OpenSource& /*source*/) override {
    struct Idle final : Sink {
      void write(const Scene& /*scene*/) override {}
    };
    return std::make_unique<Idle>();
  }
  /// Changes are committed in order, so the counts are final after this one.
  void finish() override {
    const store::EventWriter::Commit last = writer_->add({});
    while (last.wait_for(context.policy.after_stop) != std::future_status::ready &&
           !context.policy.stop.stop_requested()) {
    }
    // What a lock keeps out must be counted as lost before the run's summary is made.
    writer_->stop_waiting_for_locks();
    if (last.wait_for(kMaxWaitAfterStop) != std::future_status::ready) {
      log::warning("{}: writing has stalled, so the latest events may be lost", writer_->path());
    }
  }

 private:
  store::WriterOptions writer_options() const {
    const OutputConfig& config = context.spec.config;
    return {.path = context.spec.pattern,
            .retain_seconds = config.retain_seconds,
            .max_bytes = config.max_bytes,
            .warn = [monitor = context.monitor](const auto& message) { monitor->warn(message); },
            .settled =
                [monitor = context.monitor](std::int64_t events, const std::string& error) {
                  monitor->count_waiting(-events);
                  error.empty() ? monitor->count_sent(events) : monitor->count_lost(events);
                  if (!error.empty()) {
                    monitor->note_failure(error);
                  }
                  monitor->watch(monitor.get(), [error] { return error; });
                }};
  }

  std::shared_ptr<store::EventWriter> writer_;
};

/// The file's own origin, and those that it had in the store when it was shorter.
std::vector<std::string> origins_of(const FileOrigin& file, store::EventReader& reader) {
  std::vector<std::string> origins{file.text()};
  for (const std::string& prefix : file.earlier_prefixes()) {
    std::ranges::copy_if(reader.origins_starting_with(prefix), std::back_inserter(origins),
                         [&](const std::string& origin) { return file.has_grown_from(origin); });
  }
  return origins;
}

void collect_texts(const Object& object, std::vector<std::string>& texts) {
  for (const auto& [stage, attribute] : object.attributes) {
    if (attribute.text && !attribute.text->empty()) {
      texts.push_back(*attribute.text);
    }
  }
  for (const Object& child : object.children) {
    collect_texts(child, texts);
  }
}

}  // namespace

store::NewEvent row_for(Event event) {
  static const TimeZone kUtc = TimeZone::named("UTC");
  store::NewEvent row{
      .id = event.id,
      .at = parse_date_time(event.recorded.empty() ? event.timestamp : event.recorded, kUtc),
      .source = event.source,
      .rule = event.rule,
      .type = std::string(kEventTypeWords[static_cast<int>(event.type)]),
      .image = event.image,
      .clip = std::exchange(event.clip, {}),  // The record must not name an unfinished file.
      .clip_time = std::exchange(event.clip_time, 0)};
  if (const std::optional<Object>& object = event.object) {
    row.label = object->label.empty() ? std::to_string(object->class_id) : object->label;
    collect_texts(*object, row.texts);
  }
  row.record = to_json(event);
  return row;
}

std::unique_ptr<Output> open_event_store(OutputContext context) {
  return std::make_unique<StoreOutput>(std::move(context));
}

StoredEvents::StoredEvents(Outputs& outputs, OpenSource source, std::span<const Rule> rules,
                           bool reports_endings)
    : output_(outputs.store_output()),
      writer_(outputs.store()),
      source_(std::move(source)),
      is_recording_(is_recording(source_.source)) {
  if (writer_ == nullptr) {
    return;
  }
  const SinkSpec& spec = output_->context.spec;
  coverage_.emplace(*writer_, spec, source_.source.config.sample_fps);
  for (const Rule& rule : rules) {
    rules_.push_back(rule.config.name);
  }
  if (reports_endings) {
    rules_.emplace_back();
  }
  std::erase_if(rules_, [&](const std::string& rule) { return !spec.passes_rule(rule); });
}

void StoredEvents::begin_frame(const Frame& frame) {
  frame_size_ = frame.picture.upright_size();
  const Source& source = source_.source;
  const bool is_image = !frame.file.empty();
  if (writer_ == nullptr || !is_recording_) {
    return;
  }
  if (const std::string& file = is_image ? frame.file : source.media.files.front(); file != file_) {
    begin_file(file, is_image);
  }
  replaced_until_ = is_image ? kEndOfTime : frame.time + kStoredTimeSlack;
}

void StoredEvents::begin_file(const std::string& file, bool is_image) {
  file_ = file;
  origin_.reset();
  earlier_ = {};
  try {
    if (std::error_code is_absent; std::filesystem::is_regular_file(file, is_absent)) {
      find_earlier(is_image);
    }
  } catch (const Error& error) {
    output_->context.monitor->note_failure(error.what());
    give_up_progress();
  }
  coverage_->begin_recording(origin_, earlier_.coverage());
  if (source_.progress != nullptr) {
    source_.progress->note_file(store::lock_file_of(writer_->path()));
  }
}

void StoredEvents::find_earlier(bool is_image) {
  const Source& source = source_.source;
  const FileOrigin file(file_, source.config.name,
                        /*is_video=*/source.media.kind == MediaSource::Kind::kVideo);
  origin_ = file.text();
  if (!reader_) {
    reader_.emplace(writer_->path());
  }
  // Copies in one run keep their own events: equal images of one folder, and those that an earlier
  // run finished for `--resume`.
  store::Findings found = reader_->findings(origins_of(file, *reader_), is_image ? "" : source.name,
                                            writer_->opened_at());
  const auto is_kept = [&](const auto& one) { return output_->context.plan.skips(one.source); };
  std::erase_if(found.events, is_kept);
  std::erase_if(found.stretches, is_kept);
  // An image's `time` is only its place in this run's list.
  earlier_ = {std::move(found), rules_, is_image ? 0 : source.config.from_seconds};
}

void StoredEvents::begin_end(bool is_whole) {
  ended_at_ = replaced_until_;
  if (is_whole) {  // With `fps`, the last frame that was analysed lies before the end.
    replaced_until_ = source_.source.config.to_seconds.value_or(kEndOfTime);
  }
  if (coverage_ && replaced_until_ == kEndOfTime) {
    coverage_->end_recording();
  }
}

std::string StoredEvents::thumbnail_of(const Scene& scene, bool is_crop) {
  const bool is_wide = scene.frame.picture.upright_size().width > kThumbnailWidth;
  const OutputConfig look{.width = is_wide ? std::optional(kThumbnailWidth) : std::nullopt,
                          .draw = {.enabled = !is_crop, .labels = false, .trails = false}};
  Annotator& annotator =
      annotators_.try_emplace({is_crop, is_wide}, source_.gpu, look).first->second;
  try {
    return annotator.image_file(scene, "thumbnail.jpg")();
  } catch (const OutputError& error) {
    output_->context.monitor->warn(fmt::format("{}; the event is stored without it", error.what()));
    return "";
  }
}

void StoredEvents::commit(std::span<const RaisedEvent> events, const Scene* scene,
                          std::vector<store::RuleTotal> totals) {
  if (writer_ == nullptr) {
    return;
  }
  if (scene != nullptr) {
    coverage_->add_frame(*scene);
  } else {
    coverage_->flush();
  }
  std::vector<std::string> replaced = earlier_.take_before(replaced_until_);
  std::vector<store::NewEvent> rows;
  int highlights = 0;
  std::string shared_thumbnail;
  for (const RaisedEvent& raised : events) {
    if (raised.event.type == Event::Type::kDown) {
      coverage_->note_outage();
    }
    if (!output_->context.spec.passes_rule(raised.event.rule) ||
        (ended_at_ && earlier_.continue_past(raised.event.rule, *ended_at_))) {
      continue;
    }
    store::NewEvent& row = rows.emplace_back(row_for(raised.event));
    row.width = frame_size_.width;
    row.height = frame_size_.height;
    row.origin = origin_;
    if (raised.crop) {
      row.thumbnail = thumbnail_of({*raised.crop, {}}, /*is_crop=*/true);
    } else if (scene != nullptr && raised.event.object && ++highlights <= kMaxHighlightsPerFrame) {
      // At this size, other boxes and the rules' captions would hide the event's object.
      FrameResult alone = scene->result;
      alone.objects = {*raised.event.object};
      row.thumbnail = thumbnail_of({scene->frame, alone}, /*is_crop=*/false);
    } else if (scene != nullptr) {
      if (shared_thumbnail.empty()) {
        shared_thumbnail = thumbnail_of(*scene, /*is_crop=*/false);
      }
      row.thumbnail = shared_thumbnail;
    }
  }
  const bool has_events = !rows.empty() || !replaced.empty();
  if (!has_events && totals.empty()) {
    return;
  }
  is_stalled_ = is_stalled_ && !store::is_settled(last_commit_);
  output_->context.monitor->count_waiting(std::ssize(rows));
  store::EventWriter::Commit commit =
      writer_->add(std::move(rows), std::move(totals), std::move(replaced));
  if (has_events && !is_stalled_) {
    last_commit_ = std::move(commit);
    wait();
  }
}

void StoredEvents::wait() {
  const Stopwatch waiting;
  while (last_commit_.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if ((source_.is_live || source_.stop.stop_requested()) &&
        waiting.seconds() > kMaxCommitWaitSeconds) {
      is_stalled_ = true;
      break;
    }
  }
  try {
    if (!is_stalled_) {
      last_commit_.get();
      return;
    }
  } catch (const OutputError& error) {
    output_->context.monitor->note_failure(error.what());
  }
  give_up_progress();
}

void StoredEvents::give_up_progress() const {
  if (source_.progress != nullptr) {
    source_.progress->give_up();
  }
}

}  // namespace framejet
