// onnxruntime's quantised operators. Inputs have scale 0.5 and zero point 10, and results have
// scale 0.25 and zero point 20.

#include "compiler/onnx/models.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using Bytes = std::vector<std::uint8_t>;
using test::whole;

/// `x` is -2, 0, 1 and 3.
Bytes qlinear_result(const std::string& type, const onnx::Texts& inputs, const Shape& shape,
                     const onnx::Attributes& attributes = {}) {
  const onnx::File file =
      test::body_of({"x"}, {test::make("y", "com.microsoft." + type, inputs, attributes)}, {"y"},
                    {{"s", test::floats({}, {0.5F})},
                     {"z", Tensor::of({}, Bytes{10})},
                     {"ys", test::floats({}, {0.25F})},
                     {"yz", Tensor::of({}, Bytes{20})},
                     {"bias", Tensor::of<std::int32_t>({2}, {4, -4})}});
  const Tensor result = test::run_model(file, {Tensor::of(shape, Bytes{6, 10, 12, 16})})[0];
  return {result.values<std::uint8_t>().begin(), result.values<std::uint8_t>().end()};
}

TEST(QLinearOperators, AreFloatOperatorsBetweenDequantizeAndQuantize) {
  const onnx::Texts one{"x", "s", "z", "ys", "yz"};
  const onnx::Texts two{"x", "s", "z", "x", "s", "z", "ys", "yz"};
  EXPECT_EQ(qlinear_result("QLinearAdd", two, {4}), (Bytes{4, 20, 28, 44}));
  EXPECT_EQ(qlinear_result("QLinearMul", two, {4}), (Bytes{36, 20, 24, 56}));
  EXPECT_EQ(qlinear_result("QLinearSigmoid", one, {4}), (Bytes{20, 22, 23, 24}));
  EXPECT_EQ(qlinear_result("QLinearLeakyRelu", one, {4}, {{"alpha", 0.5F}}),
            (Bytes{16, 20, 24, 32}));
  EXPECT_EQ(qlinear_result("QLinearSoftmax", one, {1, 2, 2}, {{"opset", whole(13)}}),
            (Bytes{20, 24, 20, 24}));
  EXPECT_EQ(
      qlinear_result("QLinearSoftmax", one, {1, 2, 2}, {{"opset", whole(11)}, {"axis", whole(1)}}),
      (Bytes{20, 20, 20, 23}));
  EXPECT_EQ(qlinear_result("QLinearGlobalAveragePool", one, {1, 1, 2, 2}), Bytes{22});
  EXPECT_EQ(qlinear_result("QLinearAveragePool", one, {1, 1, 2, 2},
                           {{"kernel_shape", onnx::Integers{1, 2}}}),
            (Bytes{16, 28}));
  EXPECT_EQ(qlinear_result("QLinearConcat", {"ys", "yz", "x", "s", "z", "x", "ys", "z"}, {4},
                           {{"axis", whole(0)}}),
            (Bytes{12, 20, 24, 32, 16, 20, 22, 26}));
  EXPECT_EQ(qlinear_result("QGemm", {"x", "s", "z", "x", "s", "z", "bias", "ys", "yz"}, {2, 2},
                           {{"transB", whole(1)}}),
            (Bytes{40, 8, 16, 56}));
}

}  // namespace
}  // namespace framejet
