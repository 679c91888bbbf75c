#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace framejet::cuda {

/// The search paths for an NVIDIA library: wheels if framejet is a Python package, the system's
/// search, and then the CUDA toolkit. `part` names the wheel's folder, such as "cublas".
std::vector<std::string> toolkit_paths(std::string_view part, const std::string& file);

/// toolkit_paths for `stem`.13 and `stem`.12, omitting a version that the driver cannot run.
std::vector<std::string> versioned_toolkit_paths(std::string_view part, std::string_view stem);

/// Tells the user how to install `part`, given the driver and how framejet was installed.
std::string install_hint(std::string_view part);

}  // namespace framejet::cuda
