#pragma once

#include <string>

#include "server/http.hpp"

namespace framejet {

/// Throws a ConfigError if the token is too short or unfit for a header. Empty means no token.
void check_token(const std::string& token);

/// The server's access control: a bearer token, and checks against CSRF and DNS rebinding.
struct AccessRules {
  std::string token;  ///< May be empty only if the server listens on loopback.
  std::string host;   ///< The host name or address of `server.listen`.

  /// Throws an HttpError if a browser sent the request on behalf of another website.
  void check_site(const HttpRequest& request) const;
  bool is_authorised(const HttpRequest& request) const;
};

}  // namespace framejet
