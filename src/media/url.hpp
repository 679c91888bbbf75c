#pragma once

#include <string>
#include <string_view>

namespace framejet {

/// True if it begins with a scheme and "://".
bool is_url(std::string_view text);

/// For a URL, or a message that quotes one: drops the user and password, and masks the values of
/// parameters with names such as "password" and "token".
std::string without_credentials(std::string_view text);

}  // namespace framejet
