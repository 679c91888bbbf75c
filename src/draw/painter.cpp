#include "draw/painter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "draw/view.hpp"

namespace framejet::draw {
namespace {

/// Bright enough for street scenes, and ordered so that consecutive ids look different.
constexpr Color kPalette[] = {
    {0, 200, 255},   {255, 196, 0},   {226, 28, 96},   {56, 224, 112},  {124, 72, 240},
    {255, 138, 48},  {24, 96, 232},   {196, 240, 56},  {255, 140, 214}, {0, 228, 200},
    {216, 40, 32},   {176, 168, 255}, {240, 240, 240}, {255, 232, 150}, {176, 32, 184},
    {156, 216, 255}, {255, 160, 144},
};
constexpr Color kAttributeColor{36, 38, 46};
constexpr Color kLostColor{168, 168, 176};
constexpr Color kAlarmColor{224, 32, 32};

Color ink_on(Color background) {
  const double brightness =
      0.299 * background.red + 0.587 * background.green + 0.114 * background.blue;
  return brightness > 128 ? kDark : kWhite;
}

int shared_area(const Rect& a, const Rect& b) {
  return std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0) *
         std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0);
}

/// One line of a tag. Words are shaped separately, so that each is cached and a right-to-left name
/// does not reorder the numbers.
struct TagRow {
  std::vector<std::string> words;
  Color color;
  /// Uses a larger font, for OCR text: a Chinese character needs about 18 pixels.
  bool is_large = false;
};

/// Places and draws one frame's text labels. Draw them last, so that no line crosses a word.
class Tags {
 public:
  Tags(const View& view, Typesetter& typesetter) : view_(view), typesetter_(typesetter) {}

  /// Tags with OCR text, then those added earlier, are placed first and drawn on top.
  void add(const std::vector<TagRow>& rows, const Rect& subject) {
    Tag tag{.subject = subject};
    for (const TagRow& row : rows) {
      if (SetRow set = set_row(row); !set.words.empty()) {
        tag.size = {std::max(tag.size.width, set.size.width), tag.size.height + set.size.height};
        tag.has_large_text = tag.has_large_text || row.is_large;
        tag.rows.push_back(std::move(set));
      }
    }
    if (!tag.rows.empty()) {
      tags_.push_back(std::move(tag));
    }
  }

  /// Tags avoid `rect` where they can.
  void keep_clear(const Rect& rect) { taken_.push_back(rect); }

  void draw() {
    std::stable_partition(tags_.begin(), tags_.end(),
                          [](const Tag& tag) { return tag.has_large_text; });
    for (Tag& tag : tags_) {
      tag.place = find_place(tag.size, tag.subject);
      taken_.push_back(tag.place);
    }
    for (auto tag = tags_.rbegin(); tag != tags_.rend(); ++tag) {
      const auto [left, first_top, right, bottom] = tag->place;
      int top = first_top;
      for (const SetRow& row : tag->rows) {
        fill_rect(view_.canvas, {left, top, right, top + row.size.height}, row.color);
        for (const SetWord& word : row.words) {
          draw_text(view_.canvas, *word.mask, left + word.x, top + row.baseline, ink_on(row.color));
        }
        top += row.size.height;
      }
    }
  }

 private:
  struct SetWord {
    std::shared_ptr<const TextMask> mask;
    int x = 0;
  };

  struct SetRow {
    std::vector<SetWord> words;
    int baseline = 0;
    Size size;
    Color color;
  };

  struct Tag {
    std::vector<SetRow> rows;
    Size size;
    bool has_large_text = false;
    Rect subject;
    Rect place;
  };

  SetRow set_row(const TagRow& row) {
    const int font_size = row.is_large ? view_.font_size * 7 / 5 : view_.font_size;
    const auto ems = [&](double count) { return static_cast<int>(std::lround(count * font_size)); };
    SetRow set{.baseline = ems(1.05), .color = row.color};
    int x = 0;
    int descent = ems(0.35);
    for (std::size_t i = 0; i < row.words.size(); ++i) {
      if (std::shared_ptr<const TextMask> mask = typesetter_.set(row.words[i], font_size);
          mask->width > 0) {
        x += ems(i < 2 ? 0.35 : 0.6);  // A wider gap separates the score from the id.
        set.baseline = std::max(set.baseline, 1 - mask->top);
        descent = std::max(descent, mask->top + mask->height + 1);
        set.words.push_back({mask, x});
        x += mask->advance;
      }
    }
    set.size = {view_.snap(x + ems(0.35)), view_.snap(set.baseline + descent)};
    return set;
  }

  /// Puts a tag above its `subject` box, unless another adjacent position overlaps less.
  Rect find_place(Size size, const Rect& subject) const {
    const int above = subject.top - size.height;
    const int flush_right = subject.right - size.width;
    const std::pair<int, int> corners[] = {{subject.left, above},
                                           {flush_right, above},
                                           {subject.left, subject.bottom},
                                           {flush_right, subject.bottom},
                                           {subject.left, subject.top},
                                           {subject.right, subject.top},
                                           {subject.left - size.width, subject.top},
                                           {subject.left, subject.bottom - size.height}};
    Rect best;
    std::int64_t least = std::numeric_limits<std::int64_t>::max();
    for (const auto& [x, y] : corners) {
      const int left = std::max(std::min(x, view_.canvas.size.width - size.width), 0);
      const int top = std::max(std::min(y, view_.canvas.size.height - size.height), 0);
      const Rect place{left, top, left + size.width, top + size.height};
      std::int64_t hidden = 0;
      for (auto other = taken_.begin(); other != taken_.end() && hidden < least; ++other) {
        hidden += shared_area(place, *other);
      }
      if (hidden < least) {
        least = hidden;
        best = place;
      }
    }
    return best;
  }

  const View& view_;
  Typesetter& typesetter_;
  std::vector<Tag> tags_;
  std::vector<Rect> taken_;
};

std::string name_of_class(const std::string& label, int class_id) {
  return label.empty() ? fmt::format("class {}", class_id) : label;
}

/// Lets the tasks draw the attributes, and returns a tag row for each text or class.
std::vector<TagRow> show_attributes(const View& view, std::span<const TaskDrawing> tasks,
                                    const Attributes& attributes, Color color) {
  std::vector<TagRow> rows;
  for (const auto& [stage, attribute] : attributes) {
    for (const TaskDrawing& task : tasks) {
      if (task.draw_attribute != nullptr) {
        task.draw_attribute(view, attribute, color);
      }
    }
    if (attribute.text && !attribute.text->empty()) {
      rows.push_back({{*attribute.text}, kWhite, /*is_large=*/true});
    } else if (attribute.class_id || !attribute.label.empty()) {
      rows.push_back({{stage + ":", name_of_class(attribute.label, attribute.class_id.value_or(0))},
                      kAttributeColor});
    }
  }
  return rows;
}

/// Draws an arrow on the line's longest segment, pointing in the direction `in`.
void draw_arrow(const View& view, std::span<const PointF> line, const Pen& pen) {
  PointF middle;
  PointF way;
  float longest = 0;
  for (std::size_t i = 1; i < line.size(); ++i) {
    const PointF a = line[i - 1];
    const PointF b = line[i];
    if (const float length = std::hypot(b.x - a.x, b.y - a.y); length > longest) {
      longest = length;
      middle = {(a.x + b.x) / 2, (a.y + b.y) / 2};
      way = {(b.x - a.x) / length * view.font_size, (b.y - a.y) / length * view.font_size};
    }
  }
  const auto at = [&](float along, float inwards) {
    return PointF{middle.x + along * way.x - inwards * way.y,
                  middle.y + along * way.y + inwards * way.x};
  };
  if (longest > 0) {
    const PointF arrow[] = {middle, at(0, 1.3F), at(-0.4F, 0.8F), at(0, 1.3F), at(0.4F, 0.8F)};
    stroke_path(view.canvas, arrow, /*is_closed=*/false, pen);
  }
}

void draw_overlay(const View& view, const RuleOverlay& overlay, Tags& tags) {
  std::vector<PointF> points;
  for (const Position position : overlay.points) {
    if (std::isfinite(position.x + position.y)) {
      points.push_back(view.project(position));
    }
  }
  if (points.empty()) {
    return;
  }
  const Color color = overlay.is_alarm ? kAlarmColor : kWhite;
  if (overlay.is_closed) {
    tint_polygon(view.canvas, points, color, overlay.is_alarm ? 0.2F : 0.12F);
  }
  // A dark border keeps the line visible on snow and concrete.
  for (const Pen& pen : {Pen{kDark, view.line / 2.0F + 1}, Pen{color, view.line / 2.0F}}) {
    stroke_path(view.canvas, points, overlay.is_closed, pen);
    if (!overlay.is_closed) {
      draw_arrow(view, points, pen);
    }
  }
  const PointF corner = std::ranges::min(points, {}, [](PointF p) { return p.y + p.x / 8; });
  const int x = view.snap(corner.x);
  const int y = view.snap(corner.y);
  tags.add({{{overlay.caption}, overlay.is_alarm ? kAlarmColor : kAttributeColor}},
           {x, y - view.line, x, y + view.line});
}

/// An untracked child object has its parent's colour.
void draw_objects(const View& view, std::span<const TaskDrawing> tasks,
                  const std::vector<Object>& objects, std::optional<Color> parent_color,
                  Trails& trails, Tags& tags) {
  // Older tracks place their tags first, so that tags do not swap places as scores change.
  std::vector<const Object*> order;
  order.reserve(objects.size());
  for (const Object& object : objects) {
    order.push_back(&object);
  }
  std::ranges::stable_sort(order, {}, &Object::track);

  for (const Object* object : order) {
    const std::optional<Rect> box = view.project(object->box);
    if (!box) {
      continue;
    }
    const bool is_lost = object->state == TargetState::kLost;
    const Color color = is_lost                          ? kLostColor
                        : parent_color && !object->track ? *parent_color
                                                         : color_of(*object);
    if (object->track && !is_lost) {
      trails.extend(view, *object, color);
    }
    const auto replaces_box = [&](const TaskDrawing& task) {
      return task.replaces_box != nullptr && task.replaces_box(*object);
    };
    if (is_lost) {
      dash_rect(view.canvas, *box, view.line, color);
    } else if (std::ranges::none_of(tasks, replaces_box)) {
      outline_rect(view.canvas, *box, view.line, color);
    }
    for (const TaskDrawing& task : tasks) {
      if (task.draw_object != nullptr) {
        task.draw_object(view, *object, color);
      }
    }

    std::vector<TagRow> rows = show_attributes(view, tasks, object->attributes, color);
    // An untracked child with text, such as a plate, shows only that text.
    if (!parent_color || object->track || std::ranges::none_of(rows, &TagRow::is_large)) {
      rows.insert(rows.begin(), {{name_of_class(object->label, object->class_id),
                                  object->track ? std::to_string(*object->track) : "",
                                  is_lost ? "lost" : fmt::format("{:.2f}", object->score)},
                                 color});
    }
    tags.add(rows, *box);
    if (parent_color) {
      tags.keep_clear(*box);
    }
    draw_objects(view, tasks, object->children, color, trails, tags);
  }
}

}  // namespace

Color color_of(const Object& object) {
  return kPalette[static_cast<std::uint64_t>(object.track ? *object.track - 1 : object.class_id) %
                  std::size(kPalette)];
}

void Painter::draw(const Canvas& canvas, const FrameResult& frame,
                   std::span<const RuleOverlay> overlays, const Box& area) {
  const View view(canvas, {frame.width, frame.height}, area);
  Tags tags(view, typesetter_);
  tags.add(show_attributes(view, tasks_, frame.attributes, kPalette[0]), /*subject=*/{});
  for (const RuleOverlay& overlay : overlays) {
    draw_overlay(view, overlay, tags);
  }
  trails_.advance(frame.time);
  draw_objects(view, tasks_, frame.objects, std::nullopt, trails_, tags);
  tags.draw();
}

}  // namespace framejet::draw
