#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace framejet {

/// Corners, in pixels of the upright frame.
struct Box {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;

  float width() const { return x2 - x1; }
  float height() const { return y2 - y1; }
  bool operator==(const Box&) const = default;
};

/// In pixels of the upright frame, and clipped to it.
struct Keypoint {
  float x = 0;
  float y = 0;
  float score = 1;
};

/// What a stage that detects nothing says of an object or a frame. Its format decides which
/// fields it fills.
struct Attribute {
  std::optional<int> class_id;
  std::string label;
  std::optional<std::string> text;  ///< Empty if there was nothing to read.
  std::optional<float> score;
  std::vector<Keypoint> keypoints;
  std::vector<float> embedding;  ///< Of length 1.
  std::vector<float> values;     ///< For a user's own decoder.
};

/// By the name of the stage.
using Attributes = std::map<std::string, Attribute>;

enum class TargetState { kTracked, kLost };

struct Object {
  std::string stage;  ///< The name of the stage that found it.
  int class_id = 0;
  std::string label;
  float score = 0;
  Box box;
  std::optional<std::int64_t> track;  ///< Counts from 1 within its source and stage.
  std::optional<TargetState> state;   ///< Of a single-object stage's target.
  /// No detector saw it in this frame: its box follows its track's motion, or its parent's box.
  bool estimated = false;
  std::vector<Keypoint> keypoints;
  Attributes attributes;
  std::vector<Object> children;
  /// The stages that have looked for children in it, with how many each found when it last did.
  std::map<std::string, int> searches;
};

class KeptPixels;

/// All that is known of one frame.
struct FrameResult {
  std::string source;
  std::string file;        ///< The image's path, for a folder or a pattern.
  std::int64_t frame = 0;  ///< Counts from 0.
  double time = 0;         ///< Seconds since the source's first frame, by its timestamps.
  int width = 0;           ///< Of the upright frame.
  int height = 0;
  std::vector<Object> objects;
  Attributes attributes;
  std::string timestamp;  ///< When a live source's frame arrived, in UTC.
  /// For `pixels_of` in frames.hpp. Null unless the configuration asks for `pixels`.
  std::shared_ptr<KeptPixels> pixels;
  /// The stages that did not run on this frame, because of their `interval` or their input's.
  std::vector<std::string> skipped;
  /// Counts from 0, in an image file that holds several pages or frames.
  std::optional<int> page;
};

/// Something that a rule saw, the end of a track, or a camera's going and coming. It stands alone.
struct Event {
  enum class Type {
    kCrossed,    ///< A line.
    kEntered,    ///< A zone.
    kLeft,       ///< A zone, also by vanishing in it.
    kOccupancy,  ///< The count in a zone has changed.
    kTriggered,  ///< A condition has held for long enough.
    kCleared,    ///< It holds no longer.
    kEnded,      ///< A track.
    kDown,       ///< A camera.
    kUp,         ///< It gives frames again.
  };
  enum class Direction { kIn, kOut };

  std::string id;  ///< Unique, also between runs.
  std::string source;
  std::int64_t frame = 0;
  double time = 0;
  std::string timestamp;  ///< When it was raised, in UTC: "2026-12-25T08:00:00.120Z".
  Type type = Type::kEnded;
  std::string rule;
  std::optional<Direction> direction;
  /// How long the object was in the zone, the condition held, the track lasted, or the camera was
  /// down.
  std::optional<double> seconds;
  /// The crossings in this direction so far, or the objects in the zone.
  std::optional<std::int64_t> count;
  std::map<std::string, std::int64_t> counts;  ///< The same, by label.
  std::optional<Object> object;
  std::string image;   ///< The path of the rule's snapshot, or of the track's best crop.
  std::string reason;  ///< Why a camera is down.
};

/// One line of the JSON Lines output. An event comes after the frame that caused it.
using Record = std::variant<FrameResult, Event>;

}  // namespace framejet
