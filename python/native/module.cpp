#include <nanobind/stl/string_view.h>

#include "bindings.hpp"
#include "framejet/version.hpp"
#include "gil.hpp"

NB_MODULE(_native, module) {
  using namespace framejet::python;

  // A daemon thread may hold objects until the process ends, which is no leak of ours.
  nb::set_leak_warnings(false);
  guard_exit();
  translate_errors();
  module.def("version", &framejet::version);
  // A class is bound before the functions that take or give it.
  bind_log(module);
  bind_config(module);
  bind_dlpack(module);
  bind_engine(module);
  bind_archive(module);
  bind_decoders(module);
  bind_records(module);
  bind_pipeline(module);
  bind_frames(module);
}
