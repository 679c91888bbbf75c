#pragma once

#include <string>
#include <string_view>

#include "bindings.hpp"

namespace framejet::python {

/// A path, or text that may contain one. It is converted as by `os.fsencode` and `os.fsdecode`, so
/// it need not be UTF-8.
struct Text {
  std::string bytes;
};

/// Converts text that is only displayed. Invalid UTF-8 becomes U+FFFD, as it does in a record.
inline nb::str readable(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

}  // namespace framejet::python

template <>
struct nanobind::detail::type_caster<framejet::python::Text> {
  NB_TYPE_CASTER(framejet::python::Text, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    PyObject* encoded = nullptr;
    if (PyUnicode_FSConverter(source.ptr(), static_cast<void*>(&encoded)) == 0) {
      PyErr_Clear();
      return false;
    }
    value.bytes = steal<bytes>(encoded).c_str();
    return true;
  }

  static handle from_cpp(const Value& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeFSDefaultAndSize(text.bytes.data(), std::ssize(text.bytes));
  }
};
