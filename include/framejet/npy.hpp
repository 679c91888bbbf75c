#pragma once

#include <string>

#include "framejet/tensor.hpp"

namespace framejet {

/// Reads a file that `numpy.save` wrote, in C or Fortran order and either byte order. float64
/// becomes float32. Throws a SourceError that starts with `path`.
Tensor read_npy(const std::string& path);

/// Writes a file for `numpy.load`, atomically. Throws OutputError.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace framejet
