#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace framejet::cuda {

/// Where to look for one of NVIDIA's libraries: in their wheels if framejet is a Python package, by
/// the system's search, and then in the toolkit. `part` names its wheel's folder, such as "cublas".
std::vector<std::string> toolkit_paths(std::string_view part, const std::string& file);

/// The same for `stem`.13 and `stem`.12, as far as the driver can run them.
std::vector<std::string> versioned_toolkit_paths(std::string_view part, std::string_view stem);

/// How to get that part of CUDA, for this driver and for the way that framejet was installed.
std::string install_hint(std::string_view part);

}  // namespace framejet::cuda
