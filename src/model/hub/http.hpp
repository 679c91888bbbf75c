#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "framejet/error.hpp"

namespace framejet::http {

/// No whole answer came.
class NetworkError : public ModelError {
  using ModelError::ModelError;
};

/// A failure that may pass, such as a busy server or a broken transfer.
class TransientError : public NetworkError {
 public:
  using NetworkError::NetworkError;

  std::optional<long> retry_after_seconds;  ///< If the server has asked for a pause.
};

inline constexpr long kPartialContent = 206;

struct Request {
  std::string origin;  ///< "https://host", perhaps with a port and a path, without a last slash.
  std::string path;    ///< From its first slash on, escaped.
  std::string token;   ///< Sent to `origin` alone, wherever that redirects.
  long timeout_seconds = 10;    ///< For connecting, and for silence.
  std::int64_t first_byte = 0;  ///< Above 0, it asks for the rest of the body from there.
};

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
  std::optional<long> retry_after_seconds;
};

/// Follows redirects only within the origin, and keeps its headers from all of them.
Response head(const Request& request);

using Receiver = std::function<void(long status, std::string_view part)>;

/// Follows redirects, and hands `receive` the parts of a body whose status is 200 or 206. What
/// `receive` throws ends the transfer, and is rethrown.
Response get(const Request& request, const Receiver& receive);

/// Calls `attempt` again after each TransientError, with growing pauses, and rethrows the fifth in
/// a row. An attempt that brings `progress` to a new height starts that count anew.
void retry(const std::function<void()>& attempt,
           const std::function<std::int64_t()>& progress = {});

}  // namespace framejet::http
