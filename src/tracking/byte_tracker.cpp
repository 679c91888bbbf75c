// Zhang et al., "ByteTrack: Multi-Object Tracking by Associating Every Detection Box", 2022.

#include "tracking/byte_tracker.hpp"

#include <algorithm>
#include <utility>

#include "tracking/assignment.hpp"
#include "tracking/box_filter.hpp"

namespace framejet {
namespace {

constexpr float kWeakScore = 0.1F;
constexpr float kStrongMargin = 0.15F;
constexpr float kBirthMargin = 0.25F;

// The least overlap of a detection with a track's predicted box.
constexpr float kStrongOverlap = 0.2F;
constexpr float kWeakOverlap = 0.5F;
constexpr float kConfirmingOverlap = 0.3F;
constexpr float kSameObjectOverlap = 0.7F;
constexpr float kFuse = 1.0F;
constexpr float kSmooth = 1.0F;

constexpr int kMaxMissedFrames = 30;

struct Track {
  BoxFilter filter;
  int class_id = 0;
  std::int64_t id = 0;  ///< 0 until it is confirmed.
  int missed_frames = 0;
  int detection = kUnassigned;  ///< In the current frame.
};

float overlap(const Box& a, const Box& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  if (!(width > 0 && height > 0)) {
    return 0;
  }
  return width * height / (a.width() * a.height() + b.width() * b.height() - width * height);
}

Box clipped(const Box& box, float width, float height) {
  return {std::clamp(box.x1, 0.0F, width), std::clamp(box.y1, 0.0F, height),
          std::clamp(box.x2, 0.0F, width), std::clamp(box.y2, 0.0F, height)};
}

}  // namespace

struct ByteTracker::State {
  float score = 0;
  int person_class = -1;
  std::vector<Track> tracks;
  std::int64_t last_id = 0;
  bool first_frame = true;

  bool may_be_confused(int a, int b) const { return a != person_class && b != person_class; }

  template <typename Takes>
  void associate(std::span<const Detection> detections, std::vector<int>& open, float least_overlap,
                 Takes takes) {
    std::vector<Track*> rows;
    std::vector<float> gains;
    for (Track& track : tracks) {
      if (track.detection != kUnassigned || !takes(track)) {
        continue;
      }
      rows.push_back(&track);
      const Box predicted = track.filter.box();
      for (const int i : open) {
        const Detection& d = detections[i];
        const float o = overlap(predicted, d.box);
        const bool same = d.class_id == track.class_id;
        const bool ok =
            o >= least_overlap &&
            (same || (o >= kSameObjectOverlap && may_be_confused(d.class_id, track.class_id)));
        gains.push_back(ok ? o * (1 - kFuse + kFuse * d.score) : 0);
      }
    }
    const std::vector<int> chosen = best_assignment(gains, rows.size(), open.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (chosen[row] != kUnassigned) {
        rows[row]->detection = std::exchange(open[chosen[row]], kUnassigned);
      }
    }
    std::erase(open, kUnassigned);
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

std::vector<TrackedDetection> ByteTracker::update(std::span<const Detection> detections, int width,
                                                  int height) {
  State& s = *state_;
  std::vector<int> strong;
  std::vector<int> weak;
  std::vector<TrackedDetection> results;
  for (int i = 0; i < std::ssize(detections); ++i) {
    if (detections[i].score >= least_useful_score(s.score)) {
      (detections[i].score >= s.score + kStrongMargin ? strong : weak).push_back(i);
    }
    results.push_back({detections[i]});
  }
  for (Track& track : s.tracks) {
    track.filter.predict();
    track.detection = kUnassigned;
  }
  s.associate(detections, strong, kStrongOverlap, [](const Track& t) { return t.id != 0; });
  s.associate(detections, weak, kWeakOverlap,
              [](const Track& t) { return t.id != 0 && t.missed_frames == 0; });
  s.associate(detections, strong, kConfirmingOverlap, [](const Track& t) { return t.id == 0; });
  for (Track& track : s.tracks) {
    if (track.detection == kUnassigned) {
      ++track.missed_frames;
      track.filter.hold_size();
      continue;
    }
    TrackedDetection& result = results[track.detection];
    track.filter.correct(result.detection.box);
    track.class_id = result.detection.class_id;
    track.missed_frames = 0;
    track.id = track.id != 0 ? track.id : ++s.last_id;
    result.track = track.id;
    if (kSmooth > 0) {
      result.detection.box = track.filter.box();
    }
  }
  std::erase_if(s.tracks, [](const Track& t) {
    return t.missed_frames > (t.id != 0 ? kMaxMissedFrames : 0);
  });
  for (const int i : strong) {
    if (detections[i].score >= s.score + kBirthMargin) {
      results[i].track = s.first_frame ? ++s.last_id : 0;
      s.tracks.push_back({BoxFilter(detections[i].box), detections[i].class_id, results[i].track});
    }
  }
  s.first_frame = false;
  std::erase_if(results, [&](const TrackedDetection& r) {
    return r.track == 0 && r.detection.score < s.score;
  });
  for (TrackedDetection& result : results) {
    result.detection.box = clipped(result.detection.box, width, height);
  }
  return results;
}

}  // namespace framejet
