#pragma once

#include <string_view>

namespace framejet {

/// The library's version, as "MAJOR.MINOR.PATCH".
std::string_view version();

}  // namespace framejet
