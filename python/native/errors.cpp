#include "bindings.hpp"
#include "framejet/error.hpp"
#include "framejet/redact.hpp"

namespace framejet::python {
namespace {

void set_error(const char* type, const Error& error) {
  // A message may quote a file's name, which need not be UTF-8.
  const std::string text = without_credentials(error.what());
  const nb::object message =
      nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  PyErr_SetObject(nb::module_::import_("framejet.errors").attr(type).ptr(), message.ptr());
}

}  // namespace

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ConfigError& error) {
      set_error("ConfigError", error);
    } catch (const ModelError& error) {
      set_error("ModelError", error);
    } catch (const SourceError& error) {
      set_error("SourceError", error);
    } catch (const OutputError& error) {
      set_error("OutputError", error);
    } catch (const DeviceError& error) {
      set_error("DeviceError", error);
    } catch (const Error& error) {
      set_error("Error", error);
    }
  });
}

}  // namespace framejet::python
