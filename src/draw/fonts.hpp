#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace framejet::draw {

/// The installed outline fonts, in fontconfig's order for sans-serif. Immutable, so thread-safe.
class FontList {
 public:
  struct Font {
    std::string path;
    int face = 0;
    std::shared_ptr<void> characters;  ///< An FcCharSet.
  };

  /// Scans on first use, and warns if no font is installed.
  static const FontList& installed();

  bool empty() const { return fonts_.empty(); }
  const Font& operator[](int font) const { return fonts_[font]; }
  bool covers(int font, char32_t character) const;
  std::optional<int> find(char32_t character) const;

 private:
  FontList();

  std::vector<Font> fonts_;
};

}  // namespace framejet::draw
