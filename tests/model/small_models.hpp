#pragma once

#include <string>

#include "compiler/ir/reference.hpp"
#include "compiler/onnx/file.hpp"
#include "model/model.hpp"

namespace framejet::test {

/// The model `y = x + w` for two floats, without the initializer `w`.
inline onnx::File sum_model() {
  return {13, {{"x", DataType::kFloat32, Shape{2}}}, {{"y"}}, {{"sum", "Add", {"x", "w"}, {"y"}}}};
}

inline std::string sum_model_with(const std::vector<float>& weights) {
  onnx::File file = sum_model();
  file.initializers["w"] = Tensor::of({2}, weights);
  return onnx::serialize(file);
}

/// Adds `w` as external data in `location`, at offset 4. Protobuf merges concatenated messages.
inline std::string sum_model_with_external(const std::string& location) {
  const auto field = [](int number, const std::string& content) {
    const std::size_t size = content.size();
    return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(size | 0x80),
                       static_cast<char>(size >> 7)} +
           content;
  };
  const auto entry = [&](const std::string& key, const std::string& value) {
    return field(13, field(1, key) + field(2, value));
  };
  const std::string two_external_floats = "\x08\x02\x10\x01\x70\x01";
  const std::string tensor =
      two_external_floats + field(8, "w") + entry("location", location) + entry("offset", "4");
  return onnx::serialize(sum_model()) + field(7, field(5, tensor));
}

inline std::string bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

/// Extracts `w` from one of these models.
inline std::vector<float> loaded_weights(const std::string& location) {
  const Tensor zeros({DataType::kFloat32, {2}});
  const Tensor sum = reference::run(load_model(location).graph, {&zeros, 1})[0];
  return {sum.values<float>().begin(), sum.values<float>().end()};
}

}  // namespace framejet::test
