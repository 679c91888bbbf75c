#pragma once

// The subset of OpenVINO's C API that we call. It is loaded at run time, so a build needs no
// OpenVINO, and its C++ ABI does not matter.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace framejet::openvino {

struct Core;
struct Model;
struct CompiledModel;
struct Request;
struct Tensor;

using Status = int;
/// The enum's values differ between OpenVINO's releases, so we only query them and pass them back.
using ElementType = int;

struct Dimensions {
  std::int64_t rank = 0;
  const std::int64_t* extents = nullptr;
};

struct Api {
  const char* (*last_error)();
  void (*free_text)(const char*);

  Status (*create_core)(Core**);
  Status (*read_model)(const Core*, const char* bytes, std::size_t, const Tensor* weights, Model**);
  void (*free_model)(Model*);
  /// `argument_count` strings follow: property names and their values.
  Status (*compile)(const Core*, const Model*, const char* device, std::size_t argument_count,
                    CompiledModel**, ...);
  void (*free_compiled_model)(CompiledModel*);

  Status (*create_request)(const CompiledModel*, Request**);
  Status (*get_tensor)(const Request*, const char* name, Tensor**);
  Status (*set_tensor)(Request*, const char* name, const Tensor*);
  Status (*start)(Request*);
  Status (*wait)(Request*);
  void (*free_request)(Request*);

  Status (*wrap_memory)(ElementType, Dimensions, void* data, Tensor**);
  Status (*get_element_type)(const Tensor*, ElementType*);
  void (*free_tensor)(Tensor*);
};

/// Loads the library on first use. Throws DeviceError if it is not installed.
const Api& api();
/// The process's one core. It is never freed, since its plugins' threads do not survive unloading.
const Core* core();

/// On failure, throws a DeviceError with `action` and OpenVINO's message.
void check(Status status, std::string_view action);

struct Free {
  void operator()(Model* model) const { api().free_model(model); }
  void operator()(CompiledModel* model) const { api().free_compiled_model(model); }
  void operator()(Request* request) const { api().free_request(request); }
  void operator()(Tensor* tensor) const { api().free_tensor(tensor); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

template <typename T, typename Function, typename... Arguments>
Owned<T> make(std::string_view action, Function function, Arguments... arguments) {
  T* made = nullptr;
  check(function(arguments..., &made), action);
  return Owned<T>(made);
}

}  // namespace framejet::openvino
