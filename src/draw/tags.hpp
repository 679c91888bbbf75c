#pragma once

#include <memory>
#include <string>
#include <vector>

#include "draw/view.hpp"

namespace framejet::draw {

/// One line of a tag. Words are shaped separately, so that each is cached and a right-to-left name
/// does not reorder the numbers.
struct TagRow {
  std::vector<std::string> words;
  Color color;
  /// For OCR text: a Chinese character needs about 18 pixels.
  bool is_large = false;
};

/// Places and draws one frame's text labels. Draw them last, so that no line crosses a word.
class Tags {
 public:
  Tags(const View& view, Typesetter& typesetter) : view_(view), typesetter_(typesetter) {}

  /// Tags with large text, then earlier tags, are placed first and drawn on top.
  void add(const std::vector<TagRow>& rows, const Rect& subject);
  /// Tags avoid `rect` where they can.
  void keep_clear(const Rect& rect) { taken_.push_back(rect); }
  void draw();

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

  SetRow set_row(const TagRow& row);
  Rect find_place(Size size, const Rect& subject) const;

  const View& view_;
  Typesetter& typesetter_;
  std::vector<Tag> tags_;
  std::vector<Rect> taken_;
};

}  // namespace framejet::draw
