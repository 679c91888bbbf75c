#pragma once

// A single-object tracker's windows and box update, on the CPU and the GPU. The windows' sizes and
// rounding, the Hann window and the minimum box are OSTrack's, which ViTTrack shares. OSTrack has
// no lost state, so the logic for lost targets is this project's own.

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace framejet::sot {

/// In pixels. Without a minimum, a shrinking box would shrink its search window to nothing.
inline constexpr float kMinSide = 10;
/// A box counts as at the frame's edge if the gap is less than this fraction of its size.
inline constexpr float kEdgeShare = 0.1F;

/// An interval along x or y, in pixels of the upright picture.
struct Span {
  float from;
  float to;

  float length() const { return to - from; }
};

/// A box for device code, which cannot include the host's Box.
struct SpanBox {
  Span x;
  Span y;
};

struct FrameShape {
  float width;
  float height;
  float pixel_aspect;  ///< A pixel's width over its height.
};

struct Target {
  SpanBox box;  ///< Where the target was last seen, clipped to `frame`.
  FrameShape frame;
  int lost_frames;
};

struct Result {
  SpanBox box;
  float score;
  bool is_lost;
};

/// The network's outputs for one item, each `cells` by `cells`. `size` and `offset` hold an x and a
/// y for each cell.
struct Maps {
  const float* score;
  const float* size;    ///< As a fraction of the search window.
  const float* offset;  ///< From the cell's top left corner, in cells.
};

struct Params {
  float template_factor;  ///< A window's side over the square root of the box's area.
  float search_factor;
  int cells;
  int cell_stride;  ///< In `size` and `offset`, the elements from one cell to the next.
  int axis_stride;  ///< Likewise, from a cell's x to its y.
  float min_score;
};

inline Span clipped(const Span& span, float limit) {
  return {fminf(fmaxf(span.from, 0), limit), fminf(fmaxf(span.to, 0), limit)};
}

inline SpanBox clipped(const SpanBox& box, const FrameShape& frame) {
  return {clipped(box.x, frame.width), clipped(box.y, frame.height)};
}

/// A box with a NaN is empty too.
inline bool is_empty(const SpanBox& box) { return !(box.x.length() > 0 && box.y.length() > 0); }

/// Grows a span to kMinSide around its centre, staying within 0 to `limit`.
inline Span at_least_side(const Span& span, float limit) {
  const float side = fminf(kMinSide, limit);
  const float from = fminf(fmaxf((span.from + span.to - side) / 2, 0), limit - side);
  return span.length() < side ? Span{from, from + side} : span;
}

inline Target start_at(const SpanBox& box, const FrameShape& frame) {
  return {clipped(box, frame), frame, 0};
}

/// Rescales the target, for a source that has changed its resolution.
inline Target moved_to(const Target& target, const FrameShape& frame) {
  const auto scaled = [](const Span& span, float scale) {
    return Span{span.from * scale, span.to * scale};
  };
  const SpanBox box{scaled(target.box.x, frame.width / target.frame.width),
                    scaled(target.box.y, frame.height / target.frame.height)};
  return {clipped(box, frame), frame, target.lost_frames};
}

inline bool is_at_edge(const Target& target) {
  const SpanBox& box = target.box;
  const float gap = fminf(fminf(box.x.from, target.frame.width - box.x.to),
                          fminf(box.y.from, target.frame.height - box.y.to));
  return gap < kEdgeShare * sqrtf(box.x.length() * box.y.length());
}

/// The search window's extra scale. While a target is lost, two searches in four are wider, and the
/// others keep the scale of training. A target lost at the edge has left the frame, so a wider
/// search would only find lookalikes.
inline float widening(const Target& target) {
  const int phase = is_at_edge(target) ? 0 : target.lost_frames % 4;
  return phase < 2 ? 1 : static_cast<float>(phase + 1) / 2;
}

/// Lowers a match's odds at the frame's edge and in a widened search. Without its target the
/// network picks some background, and once centred on that it scores as high as on a real target.
inline float odds_divisor(const Target& target) {
  if (is_at_edge(target)) {
    return target.lost_frames > 0 ? 3 : 2;
  }
  return widening(target) > 1 ? 2 : 1;
}

/// A window of whole pixels around the box's centre. It is square as displayed, even if pixels are
/// not.
inline SpanBox window_around(const Target& target, float factor) {
  const SpanBox& box = target.box;
  const float aspect = target.frame.pixel_aspect;
  const float side = factor * sqrtf(box.x.length() * aspect * box.y.length());
  const auto centred = [](const Span& span, float length) {
    const float from = rintf((span.from + span.to - length) / 2);  // Ties to even, as Python.
    return Span{from, from + length};
  };
  return {centred(box.x, fmaxf(ceilf(side / aspect), 1)), centred(box.y, fmaxf(ceilf(side), 1))};
}

inline SpanBox template_window(const Params& params, const Target& target) {
  return window_around(target, params.template_factor);
}

inline SpanBox search_window(const Params& params, const Target& target) {
  return window_around(target, params.search_factor * widening(target));
}

/// The Hann window, with its zeros one cell outside the map.
inline float hann(int cell, int cells) {
  constexpr float kTurn = 6.2831853F;
  return 0.5F - 0.5F * cosf(kTurn * static_cast<float>(cell + 1) / static_cast<float>(cells + 1));
}

struct Peak {
  float response = -1;
  int cell = 0;
};

/// Ties go to the first cell. A NaN in `other` never wins.
inline Peak higher(const Peak& peak, const Peak& other) {
  const bool wins =
      other.response > peak.response || (other.response == peak.response && other.cell < peak.cell);
  return wins ? other : peak;
}

/// The best of the cells `first`, `first + step`... The Hann window favours small moves, so a
/// widened search does not apply it.
inline Peak highest(const Params& params, const Target& target, const Maps& maps, int first,
                    int step) {
  const int cells = params.cells;
  const bool is_wide = widening(target) > 1;
  Peak peak;
  for (int cell = first; cell < cells * cells; cell += step) {
    const float weight = is_wide ? 1 : hann(cell % cells, cells) * hann(cell / cells, cells);
    peak = higher(peak, {weight * maps.score[cell], cell});
  }
  return peak;
}

inline SpanBox box_at(const Params& params, const SpanBox& window, const Maps& maps, int cell) {
  const auto along = [&](const Span& span, int place, int axis) {
    const int at = cell * params.cell_stride + axis * params.axis_stride;
    const float centre =
        (static_cast<float>(place) + maps.offset[at]) / static_cast<float>(params.cells);
    const float half = maps.size[at] / 2;
    return Span{span.from + (centre - half) * span.length(),
                span.from + (centre + half) * span.length()};
  };
  return {along(window.x, cell % params.cells, 0), along(window.y, cell / params.cells, 1)};
}

inline Result as_started(const Target& target) { return {target.box, 1, false}; }

/// Moves the target to the box predicted at `cell`, or marks it lost if the score is too low.
inline Result update(const Params& params, const Maps& maps, int cell, Target& target) {
  const FrameShape& frame = target.frame;
  const SpanBox found = clipped(box_at(params, search_window(params, target), maps, cell), frame);
  const float confidence = is_empty(found) ? 0 : fminf(fmaxf(maps.score[cell], 0), 1);
  const float score = confidence / (confidence + odds_divisor(target) * (1 - confidence));
  const bool is_lost = score < params.min_score;
  if (!is_lost && !is_empty(found)) {
    target.box = {at_least_side(found.x, frame.width), at_least_side(found.y, frame.height)};
  }
  // The counter wraps at a multiple of the widening's period, so it cannot overflow.
  target.lost_frames = is_lost ? target.lost_frames % 1024 + 1 : 0;
  return {target.box, score, is_lost};
}

}  // namespace framejet::sot
