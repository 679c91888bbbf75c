#pragma once

#include "compiler/onnx/file.hpp"

namespace framejet::test {

/// Maps a 16x16 image to 10 scores through the layers `stem`, `calm`, `touchy` and `head`. One
/// input channel of `touchy` is 1,000 times larger than the others, which INT8 rounds to zero.
inline onnx::File small_classifier(float training = 1) {
  const auto weights = [&](const Shape& shape, std::int64_t run, float first_run = 1) {
    Tensor tensor({DataType::kFloat32, shape});
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      const float weight = training * static_cast<float>(i * 7919 % 1013 - 456) / 2003;
      tensor.values<float>()[i] = weight * (i % (16 * run) < run ? first_run : 1);
    }
    return tensor;
  };
  return {.opset = 17,
          .inputs = {{"images", DataType::kFloat32, Shape{1, 3, 16, 16}}},
          .outputs = {{"scores", DataType::kFloat32}},
          .nodes = {{"stem", "Conv", {"images", "w0"}, {"s"}},
                    {"relu0", "Relu", {"s"}, {"stem:0"}},
                    {"calm", "Conv", {"stem:0", "w1"}, {"c"}},
                    {"relu1", "Relu", {"c"}, {"uneven"}},
                    {"touchy", "Conv", {"uneven", "w2"}, {"t"}},
                    {"pool", "GlobalAveragePool", {"t"}, {"p"}},
                    {"flat", "Flatten", {"p"}, {"features"}},
                    {"head", "MatMul", {"features", "w3"}, {"scores"}}},
          .initializers = {{"w0", weights({16, 3, 3, 3}, 1)},
                           {"w1", weights({16, 16, 3, 3}, 144, 1000)},
                           {"w2", weights({16, 16, 1, 1}, 1, 0)},
                           {"w3", weights({16, 10}, 1)}}};
}

}  // namespace framejet::test
