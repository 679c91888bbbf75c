#include "base/tensor/convert.hpp"

#include "base/dispatch.hpp"

namespace framejet {

Tensor scalar_tensor(double number, DataType type) {
  Tensor tensor({type, {}});
  dispatch(type,
           [&]<typename T>(std::type_identity<T>) { tensor.values<T>()[0] = convert<T>(number); });
  return tensor;
}

}  // namespace framejet
