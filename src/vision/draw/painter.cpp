#include "vision/draw/painter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace framejet::draw {
namespace {

/// Bright enough to stand out from a street, and in an order that keeps neighbours far apart.
constexpr Color kPalette[] = {
    {0, 200, 255},   {255, 196, 0},   {226, 28, 96},   {56, 224, 112},  {124, 72, 240},
    {255, 138, 48},  {24, 96, 232},   {196, 240, 56},  {255, 140, 214}, {0, 228, 200},
    {216, 40, 32},   {176, 168, 255}, {240, 240, 240}, {255, 232, 150}, {176, 32, 184},
    {156, 216, 255}, {255, 160, 144},
};

Color ink_on(Color background) {
  const double brightness =
      0.299 * background.red + 0.587 * background.green + 0.114 * background.blue;
  return brightness > 128 ? Color{12, 12, 16} : Color{255, 255, 255};
}

/// Lengths in pixels, to suit a canvas.
struct Style {
  explicit Style(const Canvas& canvas)
      : grid(1 << canvas.channels[1].shift),
        font_size(std::max(
            static_cast<int>(std::sqrt(1.0 * canvas.size.width * canvas.size.height) / 54), 13)),
        line(std::max(snap(font_size / 8.0), 2)) {}

  int snap(double length) const { return static_cast<int>(std::lround(length / grid)) * grid; }
  int ems(double count) const { return static_cast<int>(std::lround(count * font_size)); }

  int grid;  ///< Edges lie on the grid of the colour samples, so that they do not bleed.
  int font_size;
  int line;
};

/// The visible part of a box, in the canvas's pixels.
std::optional<Rect> project(const Box& box, Size size, const Box& area, const Style& style,
                            Size canvas) {
  const auto x = [&](float value) {
    return area.x1 + std::clamp(value / size.width, 0.0F, 1.0F) * area.width();
  };
  const auto y = [&](float value) {
    return area.y1 + std::clamp(value / size.height, 0.0F, 1.0F) * area.height();
  };
  if (!(x(box.x1) < x(box.x2) && y(box.y1) < y(box.y2))) {  // NaN fails this too.
    return std::nullopt;
  }
  const int left = std::min(style.snap(x(box.x1)), canvas.width - style.grid);
  const int top = std::min(style.snap(y(box.y1)), canvas.height - style.grid);
  return Rect{left, top, std::max(style.snap(x(box.x2)), left + style.grid),
              std::max(style.snap(y(box.y2)), top + style.grid)};
}

struct Tag {
  struct Word {
    std::shared_ptr<const TextMask> mask;
    int x = 0;
  };

  std::vector<Word> words;
  int baseline = 0;
  Size size;
  Color color;
  Rect place;
};

/// The name, the track and the score are set apart: each recurs by itself, and a name that is read
/// from right to left does not take the numbers along.
Tag set_tag(const Object& object, const Style& style, Typesetter& typesetter) {
  const std::pair<std::string, double> words_and_gaps[] = {
      {object.label.empty() ? fmt::format("class {}", object.class_id) : object.label, 0.35},
      {object.track ? std::to_string(*object.track) : "", 0.3},
      {fmt::format("{:.2f}", object.score), 0.6},
  };
  Tag tag{.baseline = style.ems(1.05), .color = color_of(object)};
  int x = 0;
  int descent = style.ems(0.35);
  for (const auto& [text, gap] : words_and_gaps) {
    if (std::shared_ptr<const TextMask> mask = typesetter.set(text, style.font_size);
        mask->width > 0) {
      x += style.ems(gap);
      tag.baseline = std::max(tag.baseline, 1 - mask->top);
      descent = std::max(descent, mask->top + mask->height + 1);
      tag.words.push_back({mask, x});
      x += mask->advance;
    }
  }
  tag.size = {style.snap(x + style.ems(0.35)), style.snap(tag.baseline + descent)};
  return tag;
}

int shared_area(const Rect& a, const Rect& b) {
  return std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0) *
         std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0);
}

/// Above the box, unless inside its top or below it hides less of the tags so far.
Rect place_tag(Size tag, const Rect& box, Size canvas, const std::vector<Tag>& placed) {
  const int left = std::max(std::min(box.left, canvas.width - tag.width), 0);
  Rect best;
  std::optional<std::int64_t> least;
  for (const int wanted : {box.top - tag.height, box.top, box.bottom}) {
    const int top = std::max(std::min(wanted, canvas.height - tag.height), 0);
    const Rect place{left, top, left + tag.width, top + tag.height};
    std::int64_t hidden = 0;
    for (const Tag& other : placed) {
      hidden += shared_area(place, other.place);
    }
    if (!least || hidden < *least) {
      least = hidden;
      best = place;
    }
  }
  return best;
}

}  // namespace

Color color_of(const Object& object) {
  return kPalette[static_cast<std::uint64_t>(object.track ? *object.track - 1 : object.class_id) %
                  std::size(kPalette)];
}

void Painter::draw(const Canvas& canvas, const FrameResult& frame, std::span<const Mark> /*marks*/,
                   const Box& area) {
  const Size size{frame.width, frame.height};
  const Style style(canvas);
  // Older tracks choose first, so that tags do not trade places as scores waver.
  std::vector<const Object*> order;
  for (const Object& object : frame.objects) {
    order.push_back(&object);
  }
  std::stable_sort(order.begin(), order.end(),
                   [](const Object* a, const Object* b) { return a->track < b->track; });

  std::vector<Tag> tags;
  for (const Object* object : order) {
    const std::optional<Rect> box = project(object->box, size, area, style, canvas.size);
    if (!box) {
      continue;
    }
    outline_rect(canvas, *box, style.line, color_of(*object));
    if (Tag tag = set_tag(*object, style, typesetter_); !tag.words.empty()) {
      tag.place = place_tag(tag.size, *box, canvas.size, tags);
      tags.push_back(std::move(tag));
    }
  }
  // After all boxes, so that no line crosses a word, and with the oldest on top.
  std::reverse(tags.begin(), tags.end());
  for (const Tag& tag : tags) {
    fill_rect(canvas, tag.place, tag.color);
    for (const Tag::Word& word : tag.words) {
      draw_text(canvas, *word.mask, tag.place.left + word.x, tag.place.top + tag.baseline,
                ink_on(tag.color));
    }
  }
}

}  // namespace framejet::draw
