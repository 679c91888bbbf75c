#pragma once

#include <nanobind/nanobind.h>

namespace framejet::python {

namespace nb = nanobind;

/// Makes framejet's exceptions come out as those of `framejet.errors`.
void translate_errors();

void bind_archive(nb::module_& module);
void bind_config(nb::module_& module);
void bind_decoders(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_frames(nb::module_& module);
void bind_log(nb::module_& module);
void bind_pipeline(nb::module_& module);
void bind_records(nb::module_& module);

}  // namespace framejet::python
