#include "draw/typesetter.hpp"

#include <ft2build.h>
#include FT_FREETYPE_H
#include FT_OUTLINE_H
#include <hb-ft.h>
#include <hb.h>

#include <algorithm>

#include "draw/fonts.hpp"
#include "draw/text_runs.hpp"

namespace framejet::draw {
namespace {

template <auto kDestroy>
struct Destroy {
  void operator()(auto* raw) const { kDestroy(raw); }
};

/// Vertical hinting only: small text is crisp and keeps its designed spacing.
constexpr FT_Int32 kLightHinting = FT_LOAD_TARGET_LIGHT | FT_LOAD_NO_BITMAP;

/// FreeType and HarfBuzz measure in 64ths of a pixel.
constexpr int kFractionBits = 6;
constexpr int kFractionMask = (1 << kFractionBits) - 1;

/// Empty if the glyph is damaged.
TextMask render_glyph(FT_Face face, unsigned glyph, int x, int y) {
  if (FT_Load_Glyph(face, glyph, kLightHinting) != 0) {
    return {};
  }
  FT_GlyphSlot slot = face->glyph;
  FT_Outline_Translate(&slot->outline, x & kFractionMask, 0);
  if (FT_Render_Glyph(slot, FT_RENDER_MODE_NORMAL) != 0) {
    return {};
  }
  TextMask mask{.left = (x >> kFractionBits) + slot->bitmap_left,
                .top = -((y + kFractionMask / 2) >> kFractionBits) - slot->bitmap_top,
                .width = static_cast<int>(slot->bitmap.width),
                .height = static_cast<int>(slot->bitmap.rows)};
  for (int row = 0; row < mask.height; ++row) {
    const std::uint8_t* pixels = slot->bitmap.buffer + row * slot->bitmap.pitch;
    mask.coverage.insert(mask.coverage.end(), pixels, pixels + mask.width);
  }
  return mask;
}

TextMask join_glyphs(const std::vector<TextMask>& glyphs) {
  TextMask line;
  int right = 0;
  int bottom = 0;
  for (const TextMask& glyph : glyphs) {
    line.left = std::min(line.left, glyph.left);
    line.top = std::min(line.top, glyph.top);
    right = std::max(right, glyph.left + glyph.width);
    bottom = std::max(bottom, glyph.top + glyph.height);
  }
  line.width = right - line.left;
  line.height = bottom - line.top;
  line.coverage.resize(static_cast<std::size_t>(line.width) * line.height);
  for (const TextMask& glyph : glyphs) {
    for (int y = 0; y < glyph.height; ++y) {
      const int start = (glyph.top - line.top + y) * line.width + glyph.left - line.left;
      for (int x = 0; x < glyph.width; ++x) {
        // Adding, not blending, leaves no seam where joined letters share a pixel.
        std::uint8_t& pixel = line.coverage[start + x];
        pixel = std::min(pixel + glyph.coverage[y * glyph.width + x], 255);
      }
    }
  }
  return line;
}

}  // namespace

/// Shapes text with HarfBuzz and renders it with FreeType. Opens fonts on first use.
class Typesetter::Faces {
 public:
  Faces() {
    FT_Library library = nullptr;
    if (FT_Init_FreeType(&library) != 0) {
      throw std::bad_alloc();
    }
    library_.reset(library);
  }

  TextMask render(const std::string& text, int size) {
    if (fonts_.empty()) {
      return {};
    }
    const TextRuns line = split_into_runs(text, fonts_);
    std::vector<TextMask> glyphs;
    int pen = 0;
    for (const TextRun& run : line.runs) {
      if (hb_font_t* font = font_at(run.font, size)) {
        shape(line, run, font);
        pen = render_shaped(hb_ft_font_get_face(font), pen, glyphs);
      }
    }
    TextMask mask = join_glyphs(glyphs);
    mask.advance = (pen + kFractionMask) >> kFractionBits;
    return mask;
  }

 private:
  /// Null if the font's file cannot be read.
  hb_font_t* font_at(int index, int size) {
    const auto [entry, is_new] = opened_.try_emplace(index);
    FT_Face face = nullptr;
    if (is_new &&
        FT_New_Face(library_.get(), fonts_[index].path.c_str(), fonts_[index].face, &face) == 0) {
      entry->second.reset(hb_ft_font_create_referenced(face));
      FT_Done_Face(face);
    }
    hb_font_t* font = entry->second.get();
    if (font == nullptr || FT_Set_Pixel_Sizes(hb_ft_font_get_face(font), 0, size) != 0) {
      return nullptr;
    }
    hb_ft_font_changed(font);
    return font;
  }

  void shape(const TextRuns& line, const TextRun& run, hb_font_t* font) {
    hb_buffer_t* buffer = buffer_.get();
    hb_buffer_clear_contents(buffer);
    hb_buffer_add_utf32(buffer, line.characters.data(), static_cast<int>(line.characters.size()),
                        run.begin, run.end - run.begin);
    hb_buffer_set_direction(buffer, run.right_to_left ? HB_DIRECTION_RTL : HB_DIRECTION_LTR);
    hb_buffer_set_script(buffer, static_cast<hb_script_t>(run.script));
    hb_shape(font, buffer, nullptr, 0);
  }

  /// Returns the pen's final x.
  int render_shaped(FT_Face face, int pen, std::vector<TextMask>& glyphs) const {
    unsigned count = 0;
    const hb_glyph_info_t* shaped = hb_buffer_get_glyph_infos(buffer_.get(), &count);
    const hb_glyph_position_t* positions = hb_buffer_get_glyph_positions(buffer_.get(), nullptr);
    for (unsigned i = 0; i < count; ++i) {
      glyphs.push_back(render_glyph(face, shaped[i].codepoint, pen + positions[i].x_offset,
                                    positions[i].y_offset));
      pen += positions[i].x_advance;
    }
    return pen;
  }

  const FontList& fonts_ = FontList::installed();
  std::unique_ptr<FT_LibraryRec_, Destroy<FT_Done_FreeType>> library_;
  std::map<int, std::unique_ptr<hb_font_t, Destroy<hb_font_destroy>>> opened_;
  std::unique_ptr<hb_buffer_t, Destroy<hb_buffer_destroy>> buffer_{hb_buffer_create()};
};

Typesetter::Typesetter() : faces_(std::make_unique<Faces>()) {}
Typesetter::~Typesetter() = default;

std::shared_ptr<const TextMask> Typesetter::set(const std::string& text, int size) {
  std::pair key(size, text);
  if (const auto kept = cache_.find(key); kept != cache_.end()) {
    return kept->second;
  }
  auto mask = std::make_shared<const TextMask>(faces_->render(text, size));
  constexpr std::size_t kEntryBytes = 200;
  const std::size_t bytes = kEntryBytes + text.size() + mask->coverage.size();
  if (cached_bytes_ + bytes > kCacheBytes) {
    cache_.clear();
    cached_bytes_ = 0;
  }
  cached_bytes_ += bytes;
  cache_.emplace(std::move(key), mask);
  return mask;
}

}  // namespace framejet::draw
