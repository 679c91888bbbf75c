#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace framejet::draw {

/// The machine's outline fonts, in the order in which fontconfig prefers them for sans-serif text.
/// It does not change, so all threads share one.
class FontList {
 public:
  struct Font {
    std::string path;
    int face = 0;
    std::shared_ptr<void> characters;  ///< An FcCharSet.
  };

  /// Looks on first use, and warns then if there are none.
  static const FontList& installed();

  bool empty() const { return fonts_.empty(); }
  const Font& operator[](int font) const { return fonts_[font]; }
  bool covers(int font, char32_t character) const;
  /// The first font that has the character.
  std::optional<int> find(char32_t character) const;

 private:
  FontList();

  std::vector<Font> fonts_;
};

}  // namespace framejet::draw
