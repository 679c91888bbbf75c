#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "framejet/error.hpp"

namespace framejet::http {

/// No whole answer came.
class NetworkError : public ModelError {
  using ModelError::ModelError;
};

struct Request {
  std::string origin;  ///< "https://host", perhaps with a port and a path, without a last slash.
  std::string path;    ///< From its first slash on, escaped.
  std::string token;   ///< Sent to `origin` alone, wherever that redirects.
  long timeout_seconds = 10;  ///< For connecting, and for silence.
};

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
};

/// Follows redirects only within the origin, and keeps its headers from all of them.
Response head(const Request& request);

/// Follows redirects, and hands `receive` the parts of a body whose status is 200. What `receive`
/// throws ends the transfer, and is rethrown.
Response get(const Request& request, const std::function<void(std::string_view)>& receive);

}  // namespace framejet::http
