#include "media/url.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <memory>

#include "base/text/strings.hpp"

namespace framejet {
namespace {

/// What `text` has before its path or parameters.
std::string_view authority_of(std::string_view text) {
  return text.substr(0, text.find_first_of("/?#"));
}

/// Whether `text` has each of `characters`, in that order.
bool has_in_order(std::string_view text, std::string_view characters) {
  std::size_t at = 0;
  for (const char character : characters) {
    at = text.find(character, at);
  }
  return at != text.npos;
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
  url.remove_prefix(find_host(url).chosen);
  url = url.substr(0, url.find_first_of("?#"));
  return url.substr(std::min(url.find('/'), url.size()));
}

bool has_camera_scheme(std::string_view url) {
  constexpr std::string_view kSchemes[] = {"rtsp", "rtsps", "rtmp", "rtmps", "rtp", "srt", "udp"};
  return std::ranges::count(kSchemes, ascii_lower(url.substr(0, url.find(':')))) > 0;
}

std::string with_login(std::string_view url, std::string_view user, std::string_view password) {
  const std::size_t start = url.find(kAfterScheme) + kAfterScheme.size();
  const std::size_t length = find_host(url).chosen - start;
  const std::string login =
      user.empty() && password.empty()
          ? escape(url.substr(start, length), "/?#")
          : fmt::format("{}:{}@", escape(user, "/?#@%:"), escape(password, "/?#@%"));
  return fmt::format("{}{}{}", url.substr(0, start), login, url.substr(start + length));
}

HostKind host_kind(std::string_view host_and_port) {
  // libcurl lets through many signs that no host has, and that a password may have.
  if (host_and_port.find_first_of(R"( !"#$&'()*+,/;<=>?@\^`{|}~)") != host_and_port.npos) {
    return HostKind::kInvalid;
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  // A URL that listens, as "udp://:1234" does, has only a port.
  const std::string text =
      fmt::format("http://{}{}/", host_and_port.starts_with(':') ? "any" : "", host_and_port);
  if (host_and_port.empty() || !url ||
      curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) {
    return HostKind::kInvalid;
  }
  // The host is taken as it was written: libcurl turns a user named "1" into the address 0.0.0.1.
  const std::string host(host_and_port.substr(0, host_and_port.find(':')));
  in_addr address{};
  if (host.starts_with('[') || host == "localhost" ||
      inet_pton(AF_INET, host.c_str(), &address) == 1) {
    return HostKind::kAddress;
  }
  return host.find('.') == host.npos ? HostKind::kWord : HostKind::kDomain;
}

HostOffsets find_host(std::string_view url) {
  const std::size_t start = url.find(kAfterScheme) + kAfterScheme.size();
  const std::size_t first = start + (authority_of(url.substr(start)).rfind('@') + 1);
  const std::size_t at = url.rfind('@');
  // Without a colon before the last '@', no password ends there.
  if (at == url.npos || at < first || url.find(':', start) > at) {
    return {first, first, first};
  }
  const std::size_t last = at + 1;
  const std::string_view between = url.substr(first, last - first);
  const HostKind first_kind = host_kind(authority_of(between));
  const HostKind last_kind = host_kind(authority_of(url.substr(last)));
  if (first_kind == HostKind::kAddress ||
      (first_kind == HostKind::kDomain && first == start && has_in_order(between, "/?="))) {
    return {first, first, first};
  }
  if (first_kind == HostKind::kInvalid) {
    // The last '@' may still be in a parameter, after another '@' or a mistyped host.
    const std::size_t next = url.find('@', first) + 1;
    const bool has_parameter = (url.find('=', next) < last || has_in_order(between, "/?=")) &&
                               last_kind != HostKind::kAddress;
    return {has_parameter ? first : last, last, last};
  }
  // An '@' is common in the paths of web servers, and rare in those of cameras.
  const bool suits_a_camera = has_camera_scheme(url) && first_kind == HostKind::kWord;
  const bool is_password =
      between.find('=') == between.npos && between.find(kAfterScheme) == between.npos &&
      (last_kind == HostKind::kAddress || (suits_a_camera && last_kind != HostKind::kInvalid));
  return is_password ? HostOffsets{last, last, last} : HostOffsets{first, last, first};
}

}  // namespace framejet
