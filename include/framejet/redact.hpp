#pragma once

#include <string>
#include <string_view>

namespace framejet {

/// A URL or a path as it may be shown: without a login, and with "***" for each parameter that is
/// not known to be safe. A mistyped URL is masked too. The path of a file that exists is unchanged.
std::string redact_location(std::string_view location);

/// A message, with `redact_location` applied to each word of it.
std::string without_credentials(std::string_view message);

}  // namespace framejet
