#pragma once

#include <string>

#include "framejet/tensor.hpp"

namespace framejet {

/// Reads a file of `numpy.save`, in either order of axes or bytes. float64 becomes float32. Throws
/// a SourceError that starts with `path`.
Tensor read_npy(const std::string& path);

/// Writes a file for `numpy.load`, whole or not at all. Throws OutputError.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace framejet
