#pragma once

#include <string_view>

namespace framejet {

/// "MAJOR.MINOR.PATCH".
std::string_view version();

}  // namespace framejet
