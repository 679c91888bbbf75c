#pragma once

#include <nanobind/ndarray.h>

#include "bindings.hpp"
#include "dlpack.hpp"

namespace framejet::python {

using NumpyArray = nb::ndarray<nb::numpy>;

/// A NumPy array that shares the tensor's memory.
inline NumpyArray to_numpy(const Tensor& tensor) {
  auto* owned = new Tensor(tensor);
  const nb::capsule owner(owned, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const dlpack::ElementType element = dlpack::element_type(tensor.element());
  const nb::dlpack::dtype type{static_cast<std::uint8_t>(element.code), element.bits, 1};
  return {owned->bytes().data(), shape.size(), shape.data(), owner, nullptr, type};
}

}  // namespace framejet::python
