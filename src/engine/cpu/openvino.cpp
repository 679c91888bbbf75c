#include "engine/cpu/openvino.hpp"

#include <algorithm>

#include "base/library.hpp"
#include "framejet/error.hpp"

namespace framejet::openvino {
namespace {

Api load_api() {
  const std::string names[] = {"libopenvino_c.so"};
  const Library library = Library::open(
      "OpenVINO", names,
      fmt::format("its libraries belong in {}, where a build puts them unless FRAMEJET_OPENVINO is "
                  "off; FRAMEJET_RUNTIME names another folder",
                  runtime_folder()));
  Api api{};
  library.bind(api.last_error, "ov_get_last_err_msg");
  library.bind(api.free_text, "ov_free");
  library.bind(api.create_core, "ov_core_create");
  library.bind(api.read_model, "ov_core_read_model_from_memory_buffer");
  library.bind(api.free_model, "ov_model_free");
  library.bind(api.compile, "ov_core_compile_model");
  library.bind(api.free_compiled_model, "ov_compiled_model_free");
  library.bind(api.create_request, "ov_compiled_model_create_infer_request");
  library.bind(api.get_tensor, "ov_infer_request_get_tensor");
  library.bind(api.set_tensor, "ov_infer_request_set_tensor");
  library.bind(api.start, "ov_infer_request_start_async");
  library.bind(api.wait, "ov_infer_request_wait");
  library.bind(api.free_request, "ov_infer_request_free");
  library.bind(api.wrap_memory, "ov_tensor_create_from_host_ptr");
  library.bind(api.get_element_type, "ov_tensor_get_element_type");
  library.bind(api.free_tensor, "ov_tensor_free");
  return api;
}

}  // namespace

const Api& api() {
  // Never destroyed, so that an engine in static storage can still free its handles.
  static const Api* const kApi = new Api(load_api());
  return *kApi;
}

const Core* core() {
  static const Core* const kCore = [] {
    Core* made = nullptr;
    check(api().create_core(&made), "start");
    return made;
  }();
  return kCore;
}

void check(Status status, std::string_view action) {
  if (status == 0) {
    return;
  }
  const std::unique_ptr<const char, void (*)(const char*)> text(api().last_error(),
                                                                api().free_text);
  std::string cause = text ? text.get() : fmt::format("status {}", status);
  std::ranges::replace(cause, '\n', ' ');
  cause.erase(cause.find_last_not_of(' ') + 1);
  throw DeviceError("OpenVINO cannot {}: {}", action, cause);
}

}  // namespace framejet::openvino
