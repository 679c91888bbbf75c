#pragma once

#include <cstdint>
#include <optional>
#include <string>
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
};

struct Object {
  std::string stage;  ///< The name of the stage that found it.
  int class_id = 0;
  std::string label;
  float score = 0;
  Box box;
  std::optional<std::int64_t> track;  ///< Counts from 1 within its source and stage.
};

/// All that is known of one frame.
struct FrameResult {
  std::string source;
  std::string file;        ///< The image's path, for a folder or a pattern.
  std::int64_t frame = 0;  ///< Counts from 0.
  double time = 0;         ///< Seconds since the source's first frame, by its timestamps.
  int width = 0;           ///< Of the upright frame.
  int height = 0;
  std::vector<Object> objects;
};

}  // namespace framejet
