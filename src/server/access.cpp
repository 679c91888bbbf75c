#include "server/access.hpp"

#include <algorithm>
#include <cctype>

#include "base/text/strings.hpp"
#include "server/listener.hpp"

namespace framejet {
namespace {

std::string without_port(const std::string& authority) {
  const std::size_t colon = authority.rfind(':');
  const bool has_port = authority.find_first_not_of("0123456789", colon + 1) == authority.npos;
  return has_port ? authority.substr(0, colon) : authority;
}

/// Compares in constant time, so that timing does not reveal a matching prefix.
bool is_same_secret(std::string_view guess, std::string_view secret) {
  std::size_t difference = guess.size() ^ secret.size();
  for (std::size_t i = 0; i < guess.size(); ++i) {
    difference |= static_cast<unsigned char>(guess[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

void check_token(const std::string& token) {
  constexpr std::size_t kMinCharacters = 16;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-._~+/=").find(c) != std::string_view::npos;
  };
  if (!token.empty() && (token.size() < kMinCharacters || !std::ranges::all_of(token, is_plain))) {
    throw ConfigError(
        "the server's token needs {} or more letters, digits or signs of -._~+/=, as from "
        "`openssl rand -hex 16`",
        kMinCharacters);
  }
}

void AccessRules::check_site(const HttpRequest& request) const {
  // DNS rebinding: a website can point its own name at 127.0.0.1 and so pass as same-origin. It
  // still lacks the token, and its name appears in Host.
  const std::string authority = ascii_lower(request.header("host"));
  const std::string name = without_port(authority);
  if (token.empty() && name != "localhost" && name != ascii_lower(host) &&
      !is_loopback_address(name)) {
    throw HttpError(HttpStatus::kForbidden,
                    "without a token, Host must be localhost or a loopback address");
  }

  const std::string origin = ascii_lower(request.header("origin"));
  const bool is_own_origin =
      origin.empty() || origin == "http://" + authority || origin == "https://" + authority;
  // Browsers request images and scripts without an Origin, so Sec-Fetch-Site is checked too. Only a
  // link to the live view may come from another website.
  const std::string site = request.header("sec-fetch-site");
  const bool is_link = request.method == "GET" && request.path == "/" &&
                       request.header("sec-fetch-dest") == "document";
  if (!is_own_origin || !(site.empty() || site == "same-origin" || site == "none" || is_link)) {
    throw HttpError(HttpStatus::kForbidden, "requests from other sites are refused");
  }
}

bool AccessRules::is_authorised(const HttpRequest& request) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = request.header("authorization");
  return token.empty() || (ascii_lower(given).starts_with(kScheme) &&
                           is_same_secret(given.substr(kScheme.size()), token));
}

}  // namespace framejet
