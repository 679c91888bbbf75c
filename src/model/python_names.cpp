#include "model/python_names.hpp"

#include <algorithm>
#include <cstdint>

#include "base/log.hpp"
#include "base/text/strings.hpp"
#include "base/text/text_file.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

/// A syntax error, which parse_python_names catches.
struct NotALiteral {};

void require_syntax(bool condition) {
  if (!condition) {
    throw NotALiteral{};
  }
}

std::uint32_t whole_number(std::string_view digits, int base) {
  const std::optional<std::uint32_t> number = parse_integer<std::uint32_t>(digits, base);
  require_syntax(number.has_value());
  return *number;
}

void append_code_point(std::string& text, std::uint32_t code) {
  require_syntax(code <= 0x10ffff && (code < 0xd800 || code > 0xdfff));
  constexpr std::uint32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  const int tails = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>(kLeads[tails] | code >> (6 * tails));
  for (int tail = tails - 1; tail >= 0; --tail) {
    text += static_cast<char>(0x80 | ((code >> (6 * tail)) & 0x3f));
  }
}

class NamesParser {
 public:
  explicit NamesParser(std::string_view text) : rest_(text) {}

  std::vector<std::string> names() {
    const bool keyed = accept('{');
    require_syntax(keyed || accept('['));
    const char close = keyed ? '}' : ']';
    std::vector<std::string> names;
    while (!accept(close)) {
      const std::size_t id = keyed ? whole_number(scalar(), 10) : names.size();
      require_syntax(id < kMaxClasses && (!keyed || accept(':')));
      names.resize(std::max(names.size(), id + 1));
      names[id] = scalar();
      require_syntax(accept(',') || peek() == close);
    }
    skip_space();
    require_syntax(rest_.empty());
    return names;
  }

 private:
  std::string_view take(std::size_t count) {
    require_syntax(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view take_any_of(std::string_view characters) {
    return take(std::min(rest_.find_first_not_of(characters), rest_.size()));
  }

  void skip_space() { take_any_of(" \t\r\n"); }

  char peek() {
    skip_space();
    require_syntax(!rest_.empty());
    return rest_.front();
  }

  bool accept(char mark) { return peek() == mark && !take(1).empty(); }

  /// A quoted string, or a number kept as text: YAML turns class names such as "7" into numbers.
  std::string scalar() {
    const char quote = peek();
    if (quote != '\'' && quote != '"') {
      const std::string_view number = take_any_of("-.0123456789");
      require_syntax(!number.empty());
      return std::string(number);
    }
    take(1);
    std::string text;
    for (char next = take(1)[0]; next != quote; next = take(1)[0]) {
      if (next == '\\') {
        append_code_point(text, escape());
      } else {
        text += next;
      }
    }
    return text;
  }

  std::uint32_t escape() {
    constexpr std::string_view kLetters = "\\'\"/bfnrt";
    constexpr std::string_view kMeanings = "\\'\"/\b\f\n\r\t";
    const char letter = take(1)[0];
    if (const std::size_t i = kLetters.find(letter); i != std::string_view::npos) {
      return kMeanings[i];
    }
    require_syntax(letter == 'x' || letter == 'u' || letter == 'U');
    const std::uint32_t code = whole_number(take(letter == 'x' ? 2 : (letter == 'u' ? 4 : 8)), 16);
    if (code < 0xd800 || code >= 0xdc00) {
      return code;
    }
    require_syntax(take(2) == "\\u");  // JSON writes a surrogate pair.
    const std::uint32_t low = whole_number(take(4), 16) - 0xdc00;
    require_syntax(low < 0x400);
    return 0x10000 + ((code - 0xd800) << 10) + low;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<std::vector<std::string>> parse_python_names(std::string_view text) try {
  return NamesParser(text).names();
} catch (const NotALiteral&) {
  return std::nullopt;
}

std::vector<std::string> parse_metadata_names(std::string_view key, std::string_view text) {
  try {
    if (auto names = parse_python_names(decode_text(text))) {
      return *std::move(names);
    }
  } catch (const Error&) {  // Invalid text also gets the warning below.
  }
  log::warning("ignoring '{}' in the model's metadata: it is no UTF-8 dictionary or list", key);
  return {};
}

std::string format_python_names(const std::vector<std::string>& names) {
  std::string text = "{";
  for (std::size_t id = 0; id < names.size(); ++id) {
    text += fmt::format("{}{}: '", id > 0 ? ", " : "", id);
    for (const char c : names[id]) {
      if (static_cast<unsigned char>(c) < ' ') {
        text += fmt::format("\\x{:02x}", static_cast<int>(c));
      } else {
        text += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
      }
    }
    text += '\'';
  }
  return text + '}';
}

}  // namespace framejet
