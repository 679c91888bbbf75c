#pragma once

#include <nanobind/nanobind.h>

namespace framejet::python {

namespace nb = nanobind;

/// Makes framejet's exceptions come out as those of `framejet.errors`.
void translate_errors();

}  // namespace framejet::python
