#include "draw/tags.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace framejet::draw {
namespace {

Color ink_on(Color background) {
  const double brightness =
      0.299 * background.red + 0.587 * background.green + 0.114 * background.blue;
  return brightness > 128 ? kDark : kWhite;
}

int shared_area(const Rect& a, const Rect& b) {
  return std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0) *
         std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0);
}

}  // namespace

Tags::SetRow Tags::set_row(const TagRow& row) {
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

void Tags::add(const std::vector<TagRow>& rows, const Rect& subject) {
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

/// Above the subject, unless another adjacent position covers less of what is already placed.
Rect Tags::find_place(Size size, const Rect& subject) const {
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

void Tags::draw() {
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

}  // namespace framejet::draw
