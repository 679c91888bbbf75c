#pragma once

// How a single-object tracker cuts its windows and moves its box, for NVRTC and the C++ compiler
// alike. The windows' sizes and rounding, the Hann window and the least box are OSTrack's, which
// ViTTrack shares. Its authors have no lost state: the rules for that are ours.

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace framejet::following {

/// In pixels. A box that shrinks to nothing would take its window with it.
inline constexpr float kMinSide = 10;
/// A box is at the picture's edge within this share of its size.
inline constexpr float kEdgeShare = 0.1F;

/// One stretch along x or y, in pixels of the upright picture.
struct Span {
  float from;
  float to;

  float length() const { return to - from; }
};

struct Rectangle {
  Span x;
  Span y;
};

/// The upright picture.
struct Scene {
  float width;
  float height;
  float pixel_aspect;  ///< A pixel's width over its height.
};

struct Target {
  Rectangle box;  ///< Where it was last seen, inside `scene`.
  Scene scene;
  int lost_frames;
};

struct Verdict {
  Rectangle box;
  float score;
  bool is_lost;
};

/// One item's maps of `cells` by `cells`. The last two hold an x and a y for each cell.
struct Maps {
  const float* score;
  const float* size;    ///< As a share of the window.
  const float* offset;  ///< From the cell's top left corner, in cells.
};

struct Rules {
  float template_factor;  ///< A window's side over the square root of the box's area.
  float search_factor;
  int cells;
  int cell_stride;  ///< In the maps with two values, from one cell to the next,
  int axis_stride;  ///< and from x to y.
  float min_score;
};

inline Span clipped(const Span& span, float limit) {
  return {fminf(fmaxf(span.from, 0), limit), fminf(fmaxf(span.to, 0), limit)};
}

inline Rectangle clipped(const Rectangle& box, const Scene& scene) {
  return {clipped(box.x, scene.width), clipped(box.y, scene.height)};
}

/// A box with a NaN is empty too.
inline bool is_empty(const Rectangle& box) { return !(box.x.length() > 0 && box.y.length() > 0); }

/// Takes a span inside 0 to `limit`, and keeps it there.
inline Span at_least_side(const Span& span, float limit) {
  const float side = fminf(kMinSide, limit);
  const float from = fminf(fmaxf((span.from + span.to - side) / 2, 0), limit - side);
  return span.length() < side ? Span{from, from + side} : span;
}

inline Target start_at(const Rectangle& box, const Scene& scene) {
  return {clipped(box, scene), scene, 0};
}

/// A camera that changes its resolution still shows the same things in the same places.
inline Target moved_to(const Target& target, const Scene& scene) {
  const auto scaled = [](const Span& span, float scale) {
    return Span{span.from * scale, span.to * scale};
  };
  const Rectangle box{scaled(target.box.x, scene.width / target.scene.width),
                      scaled(target.box.y, scene.height / target.scene.height)};
  return {clipped(box, scene), scene, target.lost_frames};
}

inline bool is_at_edge(const Target& target) {
  const Rectangle& box = target.box;
  const float gap = fminf(fminf(box.x.from, target.scene.width - box.x.to),
                          fminf(box.y.from, target.scene.height - box.y.to));
  return gap < kEdgeShare * sqrtf(box.x.length() * box.y.length());
}

/// While a target is lost, two searches in four are wider. The others stay at the scale that the
/// network knows best. One that was lost at the edge has left, and a wider search for it would
/// only find its likes.
inline float widening(const Target& target) {
  const int turn = is_at_edge(target) ? 0 : target.lost_frames % 4;
  return turn < 2 ? 1 : static_cast<float>(turn + 1) / 2;
}

/// By how much a find's odds are divided. A network that is shown no target takes the likeliest
/// background, and once the window is centred on that it is as sure of it as of any target. So the
/// first step away must not be taken.
inline float doubt(const Target& target) {
  if (is_at_edge(target)) {
    return target.lost_frames > 0 ? 3 : 2;
  }
  return widening(target) > 1 ? 2 : 1;
}

/// Whole pixels around the box's centre, which are square as they are displayed.
inline Rectangle window_around(const Target& target, float factor) {
  const Rectangle& box = target.box;
  const float aspect = target.scene.pixel_aspect;
  const float side = factor * sqrtf(box.x.length() * aspect * box.y.length());
  const auto centred = [](const Span& span, float length) {
    const float from = rintf((span.from + span.to - length) / 2);  // Ties to even, as Python.
    return Span{from, from + length};
  };
  return {centred(box.x, fmaxf(ceilf(side / aspect), 1)), centred(box.y, fmaxf(ceilf(side), 1))};
}

inline Rectangle template_window(const Rules& rules, const Target& target) {
  return window_around(target, rules.template_factor);
}

inline Rectangle search_window(const Rules& rules, const Target& target) {
  return window_around(target, rules.search_factor * widening(target));
}

/// Its zeros lie one cell outside the map.
inline float hann(int cell, int cells) {
  constexpr float kTurn = 6.2831853F;
  return 0.5F - 0.5F * cosf(kTurn * static_cast<float>(cell + 1) / static_cast<float>(cells + 1));
}

struct Peak {
  float response = -1;
  int cell = 0;
};

/// Of equals, the first cell. A NaN never wins as `other`.
inline Peak higher(const Peak& peak, const Peak& other) {
  const bool wins =
      other.response > peak.response || (other.response == peak.response && other.cell < peak.cell);
  return wins ? other : peak;
}

/// Among the cells `first`, `first + step`... The Hann window favours small moves, unless the
/// search was widened to find a large one.
inline Peak highest(const Rules& rules, const Target& target, const Maps& maps, int first,
                    int step) {
  const int cells = rules.cells;
  const bool is_wide = widening(target) > 1;
  Peak peak;
  for (int cell = first; cell < cells * cells; cell += step) {
    const float weight = is_wide ? 1 : hann(cell % cells, cells) * hann(cell / cells, cells);
    peak = higher(peak, {weight * maps.score[cell], cell});
  }
  return peak;
}

inline Rectangle box_at(const Rules& rules, const Rectangle& window, const Maps& maps, int cell) {
  const auto along = [&](const Span& span, int place, int axis) {
    const int at = cell * rules.cell_stride + axis * rules.axis_stride;
    const float centre =
        (static_cast<float>(place) + maps.offset[at]) / static_cast<float>(rules.cells);
    const float half = maps.size[at] / 2;
    return Span{span.from + (centre - half) * span.length(),
                span.from + (centre + half) * span.length()};
  };
  return {along(window.x, cell % rules.cells, 0), along(window.y, cell / rules.cells, 1)};
}

inline Verdict as_started(const Target& target) { return {target.box, 1, false}; }

/// Moves the target to what its search found at `cell`, or holds it if that scores too little.
inline Verdict update(const Rules& rules, const Maps& maps, int cell, Target& target) {
  const Scene& scene = target.scene;
  const Rectangle found = clipped(box_at(rules, search_window(rules, target), maps, cell), scene);
  const float sure = is_empty(found) ? 0 : fminf(fmaxf(maps.score[cell], 0), 1);
  const float score = sure / (sure + doubt(target) * (1 - sure));
  const bool is_lost = score < rules.min_score;
  if (!is_lost && !is_empty(found)) {
    target.box = {at_least_side(found.x, scene.width), at_least_side(found.y, scene.height)};
  }
  // It wraps in step with the widening, and long before it could overflow.
  target.lost_frames = is_lost ? target.lost_frames % 1024 + 1 : 0;
  return {target.box, score, is_lost};
}

}  // namespace framejet::following
