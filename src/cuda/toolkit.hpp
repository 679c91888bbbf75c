#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace framejet::cuda {

/// Where to look for one of NVIDIA's libraries: by the system's search, and then in the toolkit.
std::vector<std::string> toolkit_paths(const std::string& file);

/// The same for `stem`.13 and `stem`.12, as far as the driver can run them.
std::vector<std::string> versioned_toolkit_paths(std::string_view stem);

}  // namespace framejet::cuda
