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
}
