#pragma once

#include <memory>
#include <string>
#include <vector>

#include "draw/view.hpp"

namespace framejet::draw {

/// Text on a colour. Its words are set apart: each recurs by itself, and a name that is read from
/// right to left does not take the numbers along.
struct TagRow {
  std::vector<std::string> words;
  Color color;
  /// For text that was read: a Chinese character needs about 18 pixels.
  bool is_large = false;
};

/// The tags of one frame. They are drawn last, so that no line crosses a word.
class Tags {
 public:
  Tags(const View& view, Typesetter& typesetter) : view_(view), typesetter_(typesetter) {}

  /// Earlier tags choose their places first, and lie on top. Those with large text go before all.
  void add(const std::vector<TagRow>& rows, const Rect& subject);
  /// Tags cover it only where they must.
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
