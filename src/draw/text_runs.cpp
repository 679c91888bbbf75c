#include "draw/text_runs.hpp"

#include <fribidi.h>
#include <hb.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <span>

#include "base/log.hpp"

namespace framejet::draw {
namespace {

std::vector<std::uint32_t> decode_line(std::string_view text) {
  constexpr std::size_t kLongestCharacterBytes = 4;
  text = text.substr(0, kLongestCharacterBytes * (kMaxLineCharacters + 1));
  const std::unique_ptr<hb_buffer_t, void (*)(hb_buffer_t*)> buffer(hb_buffer_create(),
                                                                    hb_buffer_destroy);
  hb_buffer_add_utf8(buffer.get(), text.data(), static_cast<int>(text.size()), 0, -1);
  unsigned count = 0;
  const hb_glyph_info_t* decoded = hb_buffer_get_glyph_infos(buffer.get(), &count);

  std::vector<std::uint32_t> characters;
  for (const hb_glyph_info_t& each : std::span(decoded, count)) {
    const bool is_control =
        each.codepoint < 0x20 || (each.codepoint >= 0x7f && each.codepoint < 0xa0);
    characters.push_back(is_control ? ' ' : each.codepoint);
  }
  if (characters.size() > kMaxLineCharacters) {
    characters.resize(kMaxLineCharacters);
    characters.back() = U'…';
  }
  return characters;
}

struct Directions {
  std::vector<FriBidiLevel> levels;     ///< Odd for right to left.
  std::vector<FriBidiStrIndex> places;  ///< Each character's visual position.
};

Directions resolve_directions(const std::vector<std::uint32_t>& characters) {
  Directions found{std::vector<FriBidiLevel>(characters.size()),
                   std::vector<FriBidiStrIndex>(characters.size())};
  std::iota(found.places.begin(), found.places.end(), 0);
  FriBidiParType by_first_letter = FRIBIDI_PAR_ON;
  // FriBidi fails only when out of memory; the line then stays left to right.
  [[maybe_unused]] const FriBidiLevel deepest =
      fribidi_log2vis(characters.data(), static_cast<FriBidiStrIndex>(characters.size()),
                      &by_first_letter, nullptr, found.places.data(), nullptr, found.levels.data());
  return found;
}

int choose_font(std::uint32_t character, const FontList& fonts) {
  const std::optional<int> font = fonts.find(character);
  if (!font) {
    static std::once_flag warned;
    std::call_once(warned, [&] {
      log::warning(
          "no installed font has U+{:04X}, which a label needs; fonts-noto-core and fonts-noto-cjk "
          "cover most scripts",
          character);
    });
  }
  return font.value_or(0);
}

}  // namespace

TextRuns split_into_runs(std::string_view text, const FontList& fonts) {
  TextRuns line{decode_line(text)};
  if (line.characters.empty()) {
    return line;
  }
  const Directions directions = resolve_directions(line.characters);
  hb_unicode_funcs_t* unicode = hb_unicode_funcs_get_default();

  for (int i = 0; i < static_cast<int>(line.characters.size()); ++i) {
    const std::uint32_t character = line.characters[i];
    const hb_script_t script = hb_unicode_script(unicode, character);
    TextRun* last =
        i > 0 && directions.levels[i] == directions.levels[i - 1] ? &line.runs.back() : nullptr;
    // Joiners and variation selectors are never drawn. Spaces, digits and accents belong to the
    // letters before them, if their font has them.
    const bool is_invisible =
        hb_unicode_general_category(unicode, character) == HB_UNICODE_GENERAL_CATEGORY_FORMAT ||
        (character >= 0xfe00 && character <= 0xfe0f);
    const bool fits = last != nullptr && (script == last->script || script == HB_SCRIPT_COMMON ||
                                          script == HB_SCRIPT_INHERITED);
    if (fits && (is_invisible || fonts.covers(last->font, character))) {
      last->end = i + 1;
    } else {
      line.runs.push_back({.begin = i,
                           .end = i + 1,
                           .font = is_invisible ? 0 : choose_font(character, fonts),
                           .script = script,
                           .right_to_left = directions.levels[i] % 2 != 0});
    }
  }
  std::sort(line.runs.begin(), line.runs.end(), [&](const TextRun& a, const TextRun& b) {
    return directions.places[a.begin] < directions.places[b.begin];
  });
  return line;
}

}  // namespace framejet::draw
