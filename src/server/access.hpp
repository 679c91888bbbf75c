#pragma once

#include <string>

#include "server/http.hpp"

namespace framejet {

/// Throws a ConfigError for one that is easy to guess, or that a header could not carry. An empty
/// one is none.
void check_token(const std::string& token);

/// Who may use the server.
struct AccessRules {
  std::string token;  ///< If empty, the server is on loopback.
  std::string host;   ///< As it was told to listen.

  /// Throws an HttpError for a request that another site made a browser send.
  void check_site(const HttpRequest& request) const;
  bool is_authorised(const HttpRequest& request) const;
};

}  // namespace framejet
