// Zhang et al., "ByteTrack: Multi-Object Tracking by Associating Every Detection Box", 2022.

#include "tracking/byte_tracker.hpp"

#include <algorithm>
#include <utility>

#include "tracking/assignment.hpp"
#include "tracking/box_filter.hpp"

namespace framejet {
namespace {

constexpr float kWeakScore = 0.1F;
/// A false track lives on weak boxes for as long as its cause is in view, so starting one takes
/// this score, or the stage's threshold and a margin if that is less.
constexpr float kSureScore = 0.4F;
constexpr float kSureMargin = 0.15F;

// The least overlap of a detection with a track's predicted box.
constexpr float kStrongOverlap = 0.2F;
constexpr float kWeakOverlap = 0.5F;
constexpr float kConfirmingOverlap = 0.3F;
/// Boxes of two classes that overlap this much are one object that the model is unsure of.
constexpr float kSameObjectOverlap = 0.7F;

constexpr int kMaxMissedFrames = 30;

struct Track {
  BoxFilter filter;
  Detection last;
  std::int64_t id = 0;  ///< 0 until it is confirmed.
  int missed_frames = 0;
  bool matched = false;  ///< In the current frame.
};

bool is_confirmed(const Track& track) { return track.id != 0; }
bool is_tentative(const Track& track) { return track.id == 0; }
bool is_in_sight(const Track& track) { return track.id != 0 && track.missed_frames == 0; }

/// Intersection over union.
float overlap_of(const Box& a, const Box& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  if (width <= 0 || height <= 0) {
    return 0;
  }
  return width * height / (a.width() * a.height() + b.width() * b.height() - width * height);
}

Box clipped(const Box& box, float width, float height) {
  return {std::clamp(box.x1, 0.0F, width), std::clamp(box.y1, 0.0F, height),
          std::clamp(box.x2, 0.0F, width), std::clamp(box.y2, 0.0F, height)};
}

/// Detections that no track has taken yet.
using OpenDetections = std::vector<TrackedDetection*>;

}  // namespace

struct ByteTracker::State {
  float score = 0;
  int person_class = -1;
  std::vector<Track> tracks;
  std::vector<std::int64_t> ended;
  std::int64_t last_id = 0;
  bool first_frame = true;

  bool is_confusion(int one_class, int other_class, float overlap) const {
    return one_class != other_class && overlap >= kSameObjectOverlap && one_class != person_class &&
           other_class != person_class;
  }

  void follow(Track& track, TrackedDetection& found) {
    track.filter.correct(found.detection.box);
    track.last = found.detection;
    track.id = is_confirmed(track) ? track.id : ++last_id;
    track.missed_frames = 0;
    track.matched = true;
    found.track = track.id;
  }

  /// Gives `open` detections to the unmatched tracks that `takes_part`, and keeps the rest open.
  void associate(OpenDetections& open, bool (*takes_part)(const Track&), float least_overlap) {
    std::vector<Track*> rows;
    std::vector<float> gains;
    for (Track& track : tracks) {
      if (track.matched || !takes_part(track)) {
        continue;
      }
      rows.push_back(&track);
      const Box predicted = track.filter.box();
      for (const TrackedDetection* found : open) {
        const Detection& detection = found->detection;
        const float overlap = overlap_of(predicted, detection.box);
        const bool allowed =
            (track.last.class_id == detection.class_id && overlap >= least_overlap) ||
            is_confusion(track.last.class_id, detection.class_id, overlap);
        gains.push_back(allowed ? overlap * detection.score : 0);
      }
    }
    const std::vector<int> chosen =
        best_assignment(gains, static_cast<int>(rows.size()), static_cast<int>(open.size()));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (chosen[row] != kUnassigned) {
        follow(*rows[row], *std::exchange(open[chosen[row]], nullptr));
      }
    }
    std::erase(open, nullptr);
  }

  void age_tracks() {
    for (Track& track : tracks) {
      if (!track.matched) {
        ++track.missed_frames;
        track.filter.hold_size();
      }
    }
    drop_if([](const Track& track) {
      return track.missed_frames > (is_confirmed(track) ? kMaxMissedFrames : 0);
    });
  }

  void drop_if(bool (*is_over)(const Track&)) {
    for (const Track& track : tracks) {
      if (is_confirmed(track) && is_over(track)) {
        ended.push_back(track.id);
      }
    }
    std::erase_if(tracks, is_over);
  }

  /// One vehicle may come as a car and as a truck. Only the better of the two is tracked.
  bool is_second_guess(const TrackedDetection& found,
                       std::span<const TrackedDetection> frame) const {
    const Detection& own = found.detection;
    return std::ranges::any_of(frame, [&](const TrackedDetection& rival) {
      const Detection& other = rival.detection;
      const bool is_better =
          other.score > own.score || (other.score == own.score && &rival < &found);
      return is_better && other.class_id != own.class_id &&
             is_confusion(other.class_id, own.class_id, overlap_of(other.box, own.box));
    });
  }

  void start_track(TrackedDetection& found) {
    found.track = first_frame ? ++last_id : 0;
    tracks.push_back({BoxFilter(found.detection.box), found.detection, found.track});
  }

  void advance(std::span<TrackedDetection> frame) {
    OpenDetections strong;
    OpenDetections weak;
    for (TrackedDetection& found : frame) {
      if (found.detection.score >= least_useful_score(score) && !is_second_guess(found, frame)) {
        (found.detection.score >= score ? strong : weak).push_back(&found);
      }
    }
    for (Track& track : tracks) {
      track.filter.predict();
      track.matched = false;
    }
    associate(strong, is_confirmed, kStrongOverlap);
    associate(weak, is_in_sight, kWeakOverlap);

    const float sure = std::min(kSureScore, score + kSureMargin);
    std::erase_if(strong,
                  [&](const TrackedDetection* found) { return found->detection.score < sure; });
    associate(strong, is_tentative, kConfirmingOverlap);
    age_tracks();
    for (TrackedDetection* found : strong) {
      start_track(*found);
    }
    first_frame = false;
  }
};

float ByteTracker::least_useful_score(float score) { return std::min(score, kWeakScore); }

ByteTracker::ByteTracker(float score, std::span<const std::string> labels)
    : state_(std::make_unique<State>()) {
  state_->score = score;
  if (const auto person = std::ranges::find(labels, "person"); person != labels.end()) {
    state_->person_class = static_cast<int>(person - labels.begin());
  }
}

ByteTracker::ByteTracker(ByteTracker&&) noexcept = default;
ByteTracker& ByteTracker::operator=(ByteTracker&&) noexcept = default;
ByteTracker::~ByteTracker() = default;

std::vector<TrackedDetection> ByteTracker::update(
    std::span<const Detection> detections, int width, int height,
    std::span<const std::span<const float>> /*appearances*/) {
  std::vector<TrackedDetection> frame;
  frame.reserve(detections.size());
  for (Detection detection : detections) {
    detection.box = clipped(detection.box, static_cast<float>(width), static_cast<float>(height));
    frame.push_back({detection, 0, static_cast<int>(frame.size())});
  }
  state_->advance(frame);
  std::erase_if(frame, [&](const TrackedDetection& found) {
    return found.track == 0 && found.detection.score < state_->score;
  });
  return frame;
}

std::vector<TrackedDetection> ByteTracker::coast(int width, int height) {
  std::vector<TrackedDetection> frame;
  for (Track& track : state_->tracks) {
    track.filter.predict();
    Detection moved = track.last;
    const Box box = track.filter.box();
    moved.box = clipped(box, static_cast<float>(width), static_cast<float>(height));
    for (Keypoint& point : moved.keypoints) {
      point.x = std::clamp<float>(point.x + box.x1 - track.last.box.x1, 0, width);
      point.y = std::clamp<float>(point.y + box.y1 - track.last.box.y1, 0, height);
    }
    if (is_in_sight(track) && moved.box.width() > 0 && moved.box.height() > 0) {
      frame.push_back({std::move(moved), track.id});
    }
  }
  return frame;
}

std::vector<std::int64_t> ByteTracker::take_ended() { return std::exchange(state_->ended, {}); }

void ByteTracker::end_all() {
  state_->drop_if([](const Track&) { return true; });
}

}  // namespace framejet
