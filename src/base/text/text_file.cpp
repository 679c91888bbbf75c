#include "base/text/text_file.hpp"

#include <iconv.h>

#include <algorithm>

#include "base/io/files.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

std::string to_utf8(std::string_view bytes) {
  using namespace std::string_view_literals;
  // The byte-order mark names the encoding, and iconv reads the byte order from it.
  const bool is_utf32 = bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv);
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  const char* encoding = is_utf32 ? "UTF-32" : is_utf16 ? "UTF-16" : "UTF-8";
  std::string text(bytes.size() * 2, '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  std::size_t from_left = bytes.size();
  std::size_t to_left = text.size();

  const iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw Error("this system cannot read {} text; save the file as UTF-8", encoding);
  }
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);

  text.resize(text.size() - to_left);
  if (text.find('\0') != text.npos) {
    throw Error(
        "this is not a text file, or is UTF-16 or UTF-32 without a byte-order mark; save it as "
        "UTF-8");
  }
  if (from_left > 0) {
    throw Error("line {} is not {} text; save the file as UTF-8",
                std::ranges::count(text, '\n') + 1, encoding);
  }
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  const std::string utf8 = to_utf8(bytes);
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  std::string text;
  for (std::size_t i = utf8.starts_with(kMark) ? kMark.size() : 0; i < utf8.size(); ++i) {
    if (utf8[i] != '\r') {
      text += utf8[i];
    } else if (utf8[i + 1] != '\n') {
      text += '\n';
    }
  }
  return text;
}

std::string read_text_file(const std::string& path, std::int64_t max_bytes) {
  const std::string bytes = read_file(path, max_bytes);
  try {
    return decode_text(bytes);
  } catch (const Error& error) {
    throw Error("{}: {}", path, error.what());
  }
}

std::string read_config_text(const std::string& path, std::int64_t max_bytes) {
  try {
    return read_text_file(path, max_bytes);
  } catch (const Error& error) {
    throw ConfigError("{}", error.what());
  }
}

}  // namespace framejet
