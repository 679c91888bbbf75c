#pragma once

#include <string>
#include <string_view>

namespace framejet {

/// Makes a URL or a path safe to show: removes the login, and puts "***" for each parameter that is
/// not known to be harmless. A mistyped URL is masked too. An existing file's path is unchanged.
std::string redact_location(std::string_view location);

/// A message, with `redact_location` applied to each word of it.
std::string without_credentials(std::string_view message);

}  // namespace framejet
