#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace framejet {

/// For a file that people take for a model that we read: what it is, and what to do instead.
std::optional<std::string_view> explain_foreign_format(const std::string& path);

}  // namespace framejet
