#include "media/url.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "core/strings.hpp"

namespace framejet {
namespace {

constexpr std::string_view kAfterScheme = "://";

/// The length of "user:password@" at the start of what follows the scheme.
std::size_t login_length(std::string_view rest) {
  const std::string_view authority = rest.substr(0, rest.find('/'));
  const std::string_view host = authority.substr(authority.rfind('@') + 1);
  // People paste passwords with a bare '/'. What precedes that slash then has a "port" that is no
  // number.
  const std::size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  const bool slash_in_password =
      colon != std::string_view::npos &&
      host.find_first_not_of("0123456789", colon + 1) != std::string_view::npos;
  return (slash_in_password ? rest : authority).rfind('@') + 1;
}

bool names_a_secret(std::string_view name) {
  constexpr std::string_view kParts[] = {"auth",   "credential", "key",   "pass", "pwd",
                                         "secret", "sig",        "token", "user"};
  const std::string lower = ascii_lower(name);
  return std::any_of(std::begin(kParts), std::end(kParts),
                     [&](std::string_view part) { return lower.find(part) != std::string::npos; });
}

std::string escape(std::string_view text, std::string_view reserved) {
  std::string escaped;
  for (const unsigned char c : text) {
    const bool is_plain = c > ' ' && c < 0x7f && reserved.find(static_cast<char>(c)) == text.npos;
    escaped += is_plain ? fmt::format("{:c}", c) : fmt::format("%{:02X}", c);
  }
  return escaped;
}

}  // namespace

bool is_url(std::string_view text) {
  const std::size_t end = text.find(kAfterScheme);
  return end != std::string_view::npos && end > 0 &&
         std::all_of(text.begin(), text.begin() + end, [](unsigned char character) {
           return std::isalnum(character) != 0 || character == '+' || character == '-';
         });
}

bool is_remote(const std::string& location) {
  std::error_code is_absent;
  return is_url(location) && !std::filesystem::exists(location, is_absent);
}

std::string_view path_of(std::string_view url) {
  url.remove_prefix(url.find(kAfterScheme) + kAfterScheme.size());
  url.remove_prefix(login_length(url));
  url = url.substr(0, url.find_first_of("?#"));
  return url.substr(std::min(url.find('/'), url.size()));
}

bool has_camera_scheme(std::string_view url) {
  constexpr std::string_view kSchemes[] = {"rtsp", "rtsps", "rtmp", "rtmps", "rtp", "srt", "udp"};
  return std::ranges::count(kSchemes, ascii_lower(url.substr(0, url.find(':')))) > 0;
}

std::string with_login(std::string_view url, std::string_view user, std::string_view password) {
  const std::size_t start = url.find(kAfterScheme) + kAfterScheme.size();
  const std::size_t length = login_length(url.substr(start));
  const std::string login =
      user.empty() && password.empty()
          ? escape(url.substr(start, length), "/?#")
          : fmt::format("{}:{}@", escape(user, "/?#@%:"), escape(password, "/?#@%"));
  return fmt::format("{}{}{}", url.substr(0, start), login, url.substr(start + length));
}

std::string without_credentials(std::string_view text) {
  std::string clean(text);
  const std::size_t scheme_end = clean.find(kAfterScheme);
  if (scheme_end == std::string::npos) {
    return clean;
  }
  const std::size_t host = scheme_end + kAfterScheme.size();
  for (std::size_t at = scheme_end; at != std::string::npos; at = clean.find(kAfterScheme, at)) {
    at += kAfterScheme.size();
    clean.erase(at, login_length(std::string_view(clean).substr(at)));
  }

  for (std::size_t equals = clean.find('=', host); equals != std::string::npos;
       equals = clean.find('=', equals + 1)) {
    const std::size_t name = clean.find_last_of("/?&;", equals) + 1;
    if (names_a_secret(std::string_view(clean).substr(name, equals - name))) {
      clean.replace(equals + 1, clean.find_first_of("&;", equals) - equals - 1, "***");
    }
  }
  return clean;
}

}  // namespace framejet
