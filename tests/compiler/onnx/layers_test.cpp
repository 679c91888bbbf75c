// Variants of layers that ONNX's own test cases omit.

#include "models.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

TEST(OnnxLayers, BeforeOpset14ItsOutputsShowThatABatchNormTrains) {
  const auto run = [](const onnx::Texts& outputs, const onnx::Texts& wanted) {
    onnx::FileNode node = make("y", "BatchNormalization", {"x", "one", "zero", "zero", "one"});
    node.outputs = outputs;
    onnx::File file =
        body_of({"x"}, {node}, wanted, {{"zero", floats({1}, {0})}, {"one", floats({1}, {1})}});
    file.opset = 11;
    return run_model(file, {floats({2, 1}, {10, 30})});
  };
  EXPECT_THAT(
      run({"y", "mean", "var", "saved_mean", "saved_var"}, {"y", "mean", "var"}),
      testing::ElementsAre(is_close_to(floats({2, 1}, {-1, 1})), is_close_to(floats({1}, {2})),
                           is_close_to(floats({1}, {10.9F}))));
  EXPECT_THAT(run({"y", "", ""}, {"y"})[0], is_close_to(floats({2, 1}, {9.99995F, 29.99985F})));
}

}  // namespace
}  // namespace framejet::test
