#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "cascade/reporter.hpp"
#include "sinks/outputs.hpp"
#include "sinks/store/coverage_log.hpp"
#include "sinks/store/earlier_events.hpp"
#include "store/event_writer.hpp"

namespace framejet {

/// An event as the store takes it, without its thumbnail, its frame's size and its origin.
store::NewEvent row_for(Event event);

/// Puts one source's events into the run's store, if it has one. It is not a Sink, because it needs
/// each event's picture, and must be done before any sink gets the event.
class StoredEvents {
 public:
  /// `reports_endings` says whether any of the source's stages raises `ended`, which has no rule.
  StoredEvents(Outputs& outputs, OpenSource source, std::span<const Rule> rules,
               bool reports_endings);

  /// Call for each frame. Its commit replaces what earlier runs found in its file up to there.
  void begin_frame(const Frame& frame);
  /// Call before the commit of the events that close the source's visits and tracks. `is_whole`
  /// says that it was read to its end or its `to`.
  void begin_end(bool is_whole);
  /// Returns once the events are committed or lost. A camera does not wait long for a stalled
  /// store: its events then go on to the other outputs, and reach the store later.
  void commit(std::span<const RaisedEvent> events, const Scene* scene,
              std::vector<store::RuleTotal> totals = {});

 private:
  void begin_file(const std::string& file, bool is_image);
  void find_earlier(bool is_image);
  std::string thumbnail_of(const Scene& scene, bool is_crop);
  void wait();
  void give_up_progress() const;

  const Output* output_;
  std::shared_ptr<store::EventWriter> writer_;
  OpenSource source_;
  bool is_recording_;
  std::optional<CoverageLog> coverage_;
  std::vector<std::string> rules_;  ///< Those whose earlier events this run replaces.
  std::optional<store::EventReader> reader_;
  EarlierEvents earlier_;
  double replaced_until_ = 0;
  std::optional<double> ended_at_;
  std::string file_;
  std::optional<std::string> origin_;
  Size frame_size_;
  std::map<std::pair<bool, bool>, Annotator> annotators_;  ///< By whether it draws, and scales.
  store::EventWriter::Commit last_commit_;
  bool is_stalled_ = false;
};

}  // namespace framejet
