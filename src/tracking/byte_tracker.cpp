// Zhang et al., "ByteTrack: Multi-Object Tracking by Associating Every Detection Box", 2022.

#include <algorithm>
#include <optional>
#include <utility>

#include "tracking/appearance.hpp"
#include "tracking/assignment.hpp"
#include "tracking/box_index.hpp"
#include "tracking/frame_rate_check.hpp"
#include "tracking/tracker.hpp"
#include "tracking/tracklet.hpp"

namespace framejet {
namespace {

/// A new track needs min(kSureScore, threshold + kSureMargin). Starting is strict, since low-score
/// boxes would then keep a false track alive indefinitely.
constexpr float kSureScore = 0.4F;
constexpr float kSureMargin = 0.15F;
/// With frames this far apart, one box of kConvincingScore confirms a track, without a second.
constexpr float kLongStepSeconds = 0.15F;
constexpr float kConvincingScore = 0.6F;

// The minimum MotionMatch::overlap for high-score boxes, low-score boxes and new tracks.
constexpr float kStrongOverlap = 0.2F;
constexpr float kWeakOverlap = 0.5F;
constexpr float kConfirmingOverlap = 0.3F;
/// Boxes of two classes with this IoU are one object whose class the model is unsure of.
constexpr float kSameObjectOverlap = 0.7F;
/// A box with this IoU with a visible track's prediction is never vetoed by its embedding.
constexpr float kCertainOverlap = 0.5F;

/// How long a lost track is kept for re-identification.
constexpr double kMaxRecognisedSeconds = 15;

/// 1 for boxes of the same centre and size; 0 if they are `reach` apart or differ twofold in size.
float nearness_of(const Box& a, const Box& b, float reach) {
  const float x = (a.x1 + a.x2 - b.x1 - b.x2) / 2;
  const float y = (a.y1 + a.y2 - b.y1 - b.y2) / 2;
  const float by_place = 1 - std::sqrt(x * x + y * y) / reach;
  const float by_size = 2 * std::min(size_of(a), size_of(b)) / std::max(size_of(a), size_of(b)) - 1;
  return by_place > 0 && by_size > 0 ? by_place * by_size : 0;
}

struct Candidate {
  TrackedDetection* found = nullptr;
  std::span<const float> appearance;

  const Detection& detection() const { return found->detection; }
  const Box& box() const { return found->detection.box; }
};

/// Detections that no track has taken yet.
using OpenDetections = std::vector<Candidate>;

/// Each update predicts the tracks and matches them to high-score boxes, by motion and then by
/// appearance, and then to low-score boxes. Unmatched high-score boxes start tracks.
struct ByteTracker final : Tracker {
  float score = 0;
  int person_class = -1;  ///< A track may change class, but never to or from "person".
  std::vector<Tracklet> tracks;
  std::vector<std::int64_t> ended;
  std::int64_t last_id = 0;
  std::size_t updates = 0;
  ObservationClock clock;
  FrameRateCheck rate_check;
  Size frame_size;

  SimilarityScale scale;
  bool trusts_appearance = false;
  /// Tracks that matched a box with an embedding in this update.
  std::vector<std::pair<Tracklet*, std::span<const float>>> matched_embeddings;

  bool is_confusion(int one_class, int other_class, float overlap) const {
    return one_class != other_class && overlap >= kSameObjectOverlap && one_class != person_class &&
           other_class != person_class;
  }

  /// Whether the classes are equal, or the overlap shows one object under two classes.
  bool suits(const Tracklet& track, const Detection& detection) const {
    return track.last.class_id == detection.class_id ||
           is_confusion(track.last.class_id, detection.class_id,
                        track.match(detection.box, frame_size).overlap);
  }

  std::optional<float> similarity(const Tracklet& track, const Candidate& candidate) const {
    return trusts_appearance ? track.appearance.similarity(candidate.appearance) : std::nullopt;
  }

  /// Adjusts a motion match's `gain` by the similarity of the track's and the box's embeddings.
  float with_appearance(float gain, const Tracklet& track, const Candidate& candidate) const {
    const std::optional<float> cosine = gain > 0 ? similarity(track, candidate) : std::nullopt;
    if (!cosine) {
      return gain;
    }
    const float overlap = iou_of(track.filter.box(), candidate.box());
    if (track.is_hidden && overlap < kStrongOverlap) {
      return 0;  // An occluded track's prediction is unreliable: use match_by_appearance.
    }
    const bool is_certain = !track.is_hidden && overlap >= kCertainOverlap;
    if (!is_certain && scale.is_surely_different(*cosine)) {
      return 0;
    }
    return std::max(gain + std::min(scale.normalised(*cosine), 1.0F) - 0.5F, gain / 100);
  }

  void update_with(Tracklet& track, const Candidate& candidate) {
    const Detection& detection = candidate.detection();
    const bool was_predicted = iou_of(track.filter.box(), detection.box) >= kStrongOverlap;
    if (detection.score >= kConvincingScore && !track.is_still()) {
      rate_check.add_match(was_predicted, iou_of(track.last.box, detection.box), clock.now().step);
    }
    if (track.is_hidden && !was_predicted && similarity(track, candidate)) {
      track.restart_from(detection, clock.now());
    } else {
      track.update_with(detection, clock.now());
    }
    track.id = track.is_confirmed() ? track.id : ++last_id;
    candidate.found->track = track.id;
    if (!candidate.appearance.empty()) {
      matched_embeddings.emplace_back(&track, candidate.appearance);
    }
  }

  /// Matches `open` detections to unmatched tracks that pass `takes_part`, and removes the matched.
  void associate(OpenDetections& open, const auto& takes_part, const auto& search_area,
                 const auto& gain_of) {
    if (open.empty()) {
      return;
    }
    const BoxIndex index(open, &Candidate::box);
    std::vector<Pairing> pairings;
    const int rows = static_cast<int>(tracks.size());
    for (int row = 0; row < rows; ++row) {
      if (const Tracklet& track = tracks[row]; !track.is_matched && takes_part(track)) {
        index.for_each_in(search_area(track), [&](int column) {
          if (const Candidate& candidate = open[column]; suits(track, candidate.detection())) {
            pairings.push_back({row, column, gain_of(track, candidate)});
          }
        });
      }
    }
    const std::vector<int> chosen = best_assignment(pairings, rows, static_cast<int>(open.size()));
    for (int row = 0; row < rows; ++row) {
      if (chosen[row] != kUnassigned) {
        update_with(tracks[row], std::exchange(open[chosen[row]], {}));
      }
    }
    std::erase_if(open, [](const Candidate& candidate) { return candidate.found == nullptr; });
  }

  void match_by_motion(OpenDetections& open, bool (Tracklet::*takes_part)() const,
                       float min_overlap) {
    associate(
        open, [&](const Tracklet& track) { return track.is_predictable && (track.*takes_part)(); },
        [&](const Tracklet& track) { return track.search_area(frame_size); },
        [&](const Tracklet& track, const Candidate& candidate) {
          const Detection& detection = candidate.detection();
          const auto [overlap, quality] = track.match(detection.box, frame_size);
          return with_appearance(overlap >= min_overlap ? quality * detection.score : 0, track,
                                 candidate);
        });
  }

  bool can_be_recognised(const Tracklet& track) const {
    return trusts_appearance && track.is_confirmed() && !track.appearance.empty() &&
           !track.was_leaving(frame_size);
  }

  /// Re-identification. Searches around a track's last box: occluded objects may stop or turn.
  void match_by_appearance(OpenDetections& open) {
    associate(
        open, [&](const Tracklet& track) { return can_be_recognised(track); },
        [&](const Tracklet& track) { return widened(track.last.box, track.reach(clock.now())); },
        [&](const Tracklet& track, const Candidate& candidate) {
          const float near = nearness_of(track.last.box, candidate.box(), track.reach(clock.now()));
          const std::optional<float> cosine =
              near > 0 ? similarity(track, candidate) : std::nullopt;
          return cosine && scale.is_surely_same(*cosine) ? scale.normalised(*cosine) + near / 4 : 0;
        });
  }

  void learn_appearances() {
    // Each track is compared with one other visible track, in rotation, for a negative sample.
    const std::size_t turn =
        matched_embeddings.size() > 1 ? 1 + updates % (matched_embeddings.size() - 1) : 0;
    for (std::size_t i = 0; i < matched_embeddings.size(); ++i) {
      const auto [track, appearance] = matched_embeddings[i];
      if (const std::optional<float> same = track->appearance.similarity(appearance)) {
        scale.add_same(*same);
      }
      const Tracklet& other = *matched_embeddings[(i + turn) % matched_embeddings.size()].first;
      if (&other != track && other.last.class_id == track->last.class_id) {
        if (const std::optional<float> different = other.appearance.similarity(appearance)) {
          scale.add_different(*different);
        }
      }
    }
    for (const auto& [track, appearance] : std::exchange(matched_embeddings, {})) {
      track->appearance.add(appearance, clock.now().observed);
    }
    trusts_appearance = scale.is_discriminative();
  }

  void drop_if(const auto& is_over) {
    for (const Tracklet& track : tracks) {
      if (track.is_confirmed() && is_over(track)) {
        ended.push_back(track.id);
      }
    }
    std::erase_if(tracks, is_over);
  }

  void age_tracks() {
    for (Tracklet& track : tracks) {
      if (!track.is_matched) {
        track.miss(clock.now(), frame_size);
      }
    }
    drop_if([&](const Tracklet& track) {
      return !track.is_predictable &&
             !(track.hidden_seconds(clock.now()) <= kMaxRecognisedSeconds + kTimeSlack &&
               can_be_recognised(track));
    });
  }

  /// One vehicle may be detected as both car and truck. Only the higher score is tracked.
  bool is_duplicate(const Detection& own, const OpenDetections& all, const BoxIndex& index) const {
    bool is_second = false;
    index.for_each_in(own.box, [&](int rival) {
      const Detection& other = all[rival].detection();
      const bool is_better = other.score > own.score || (other.score == own.score && &other < &own);
      is_second = is_second || (is_better && is_confusion(other.class_id, own.class_id,
                                                          iou_of(other.box, own.box)));
    });
    return is_second;
  }

  void start_track(const Candidate& candidate) {
    Tracklet& track = tracks.emplace_back(candidate.detection(), clock.now());
    const bool is_convincing = track.last.score >= kConvincingScore;
    if (is_convincing && updates > 0) {
      rate_check.add_unmatched();
    }
    if (updates == 0 || (is_convincing && clock.now().step >= kLongStepSeconds)) {
      track.id = candidate.found->track = ++last_id;
    }
    if (!candidate.appearance.empty()) {
      track.appearance.add(candidate.appearance, clock.now().observed);
    }
  }

  void advance(const OpenDetections& all) {
    OpenDetections strong;
    OpenDetections weak;
    const BoxIndex index(all, &Candidate::box);
    for (const Candidate& candidate : all) {
      if (!is_duplicate(candidate.detection(), all, index)) {
        (candidate.detection().score >= score ? strong : weak).push_back(candidate);
      }
    }
    for (Tracklet& track : tracks) {
      track.predict(clock.now(), frame_size);
    }
    match_by_motion(strong, &Tracklet::is_confirmed, kStrongOverlap);
    match_by_appearance(strong);
    match_by_motion(weak, &Tracklet::is_in_sight, kWeakOverlap);

    const float sure = std::min(kSureScore, score + kSureMargin);
    std::erase_if(strong, [&](const Candidate& each) { return each.detection().score < sure; });
    match_by_motion(strong, &Tracklet::is_tentative, kConfirmingOverlap);
    learn_appearances();
    age_tracks();
    for (const Candidate& candidate : strong) {
      start_track(candidate);
    }
    ++updates;
    rate_check.end_frame();
  }

  std::vector<TrackedDetection> update(const TrackerFrame& frame,
                                       std::span<const Detection> detections,
                                       Embeddings embeddings) override {
    if (clock.advance(frame.time).follows_break) {
      end_all();
    }
    frame_size = frame.size;
    std::vector<TrackedDetection> results(detections.size());
    OpenDetections open;
    for (std::size_t i = 0; i < detections.size(); ++i) {
      results[i] = {detections[i], 0, static_cast<int>(i)};
      Detection& detection = results[i].detection;
      detection.box = clipped(detection.box, frame.size);
      if (has_area(detection.box) && detection.score >= min_tracked_score(score)) {
        const bool has_appearance = i < embeddings.size() && is_unit_vector(embeddings[i]);
        open.push_back({&results[i], has_appearance ? embeddings[i] : std::span<const float>()});
      }
    }
    advance(open);
    std::erase_if(results, [&](const TrackedDetection& found) {
      return found.track == 0 && found.detection.score < score;
    });
    return results;
  }

  std::vector<TrackedDetection> estimate(const TrackerFrame& frame) override {
    std::vector<TrackedDetection> results;
    for (const Tracklet& track : tracks) {
      if (track.is_in_sight()) {
        if (Detection moved = track.estimate(frame.time - track.seen.time, frame.size);
            has_area(moved.box)) {
          results.push_back({std::move(moved), track.id});
        }
      }
    }
    return results;
  }

  bool is_rate_too_low() const override { return rate_check.has_failed(); }

  std::vector<std::int64_t> take_ended() override { return std::exchange(ended, {}); }

  void end_all() override {
    drop_if([](const Tracklet&) { return true; });
    rate_check.end_scene();
  }
};

}  // namespace

std::unique_ptr<Tracker> make_byte_tracker(const TrackerSetup& setup) {
  auto tracker = std::make_unique<ByteTracker>();
  tracker->score = setup.score;
  if (const auto person = std::ranges::find(setup.labels, "person"); person != setup.labels.end()) {
    tracker->person_class = static_cast<int>(person - setup.labels.begin());
  }
  return tracker;
}

}  // namespace framejet
