#include "base/text/text_file.hpp"

#include <iconv.h>

#include <algorithm>

#include "base/files.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

using namespace std::string_view_literals;

const char* detect_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv)) {
    return "UTF-32LE";
  }
  if (bytes.starts_with("\0\0\xfe\xff"sv)) {
    return "UTF-32BE";
  }
  if (bytes.starts_with("\xff\xfe")) {
    return "UTF-16LE";
  }
  if (bytes.starts_with("\xfe\xff")) {
    return "UTF-16BE";
  }
  // Without a mark, UTF-16 shows in the zero byte of its first ASCII character.
  const std::size_t zero = bytes.find('\0');
  if (zero == std::string_view::npos) {
    return "UTF-8";
  }
  return zero % 2 == 1 ? "UTF-16LE" : "UTF-16BE";
}

std::string to_utf8(std::string_view bytes) {
  const char* encoding = detect_encoding(bytes);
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
  if (from_left > 0) {
    throw Error("line {} is not {} text; save the file as UTF-8",
                std::ranges::count(text, '\n') + 1, encoding);
  }
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  const std::string utf8 = to_utf8(bytes);
  if (utf8.find('\0') != std::string::npos) {
    throw Error("this is not a text file");
  }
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
