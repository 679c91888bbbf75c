#include "framejet/network.hpp"

#include <functional>

#include "framejet/engine.hpp"
#include "framejet/error.hpp"
#include "model/model.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using Flow = Network::Value;
using Floats = std::vector<float>;

const EngineOptions kOnReference{.device = {Device::Kind::kReference}};

struct StepCase {
  const char* name;
  Flow (*step)(const Flow& x);  ///< `x` is 1x1x2x2, and holds -1, 2, 3, 4.
  Shape shape;
  Floats expected;
};

// The expected numbers follow from PyTorch's definitions of these layers.
const StepCase kStepCases[] = {
    {"conv",
     [](const Flow& x) { return x.conv("window", {.stride = 2, .padding = 1}); },
     {1, 1, 2, 2},
     {-4, 6, 6, 4}},
    {"linear", [](const Flow& x) { return x.linear("dense"); }, {1, 1, 2, 1}, {3.5, 11.5}},
    {"batch_norm",
     [](const Flow& x) { return x.batch_norm("norm", 0); },
     {1, 1, 2, 2},
     {-1, 2, 3, 4}},
    {"layer_norm",
     [](const Flow& x) { return x.layer_norm("norm", 0); },
     {1, 1, 2, 2},
     {-1, 3, -1, 3}},
    {"group_norm",
     [](const Flow& x) { return x.group_norm("norm", 1, 0.5); },
     {1, 1, 2, 2},
     {-2, 1, 2, 3}},
    {"attention",
     [](const Flow& x) {
       const Flow tokens = x.reshape({1, 2, 2});
       return (tokens * 0.0).attention(tokens, tokens, 2);
     },
     {1, 2, 2},
     {1, 3, 1, 3}},
    {"matmul", [](const Flow& x) { return x.matmul(x); }, {1, 1, 2, 2}, {7, 6, 9, 22}},
    {"softmax",
     [](const Flow& x) { return x.softmax(-1).slice(-1, 0, 1); },
     {1, 1, 2, 1},
     {0.0474259, 0.2689414}},
    {"mean",
     [](const Flow& x) {
       return x.mean({-2, 1});
     },
     {1, 2},
     {1, 3}},
    {"max_pool", [](const Flow& x) { return x.max_pool({}); }, {1, 1, 1, 1}, {4}},
    {"average_pool",
     [](const Flow& x) { return x.average_pool({.size = 3, .padding = 1}) * 9.0; },
     {1, 1, 1, 1},
     {8}},
    {"nearest",
     [](const Flow& x) { return x.resize(1, 3, Interpolation::kNearest); },
     {1, 1, 1, 3},
     {-1, -1, 2}},
    {"bilinear",
     [](const Flow& x) { return x.resize(1, 4, Interpolation::kBilinear); },
     {1, 1, 1, 4},
     {1, 1.5, 2.5, 3}},
    {"arithmetic",
     [](const Flow& x) { return ((x + x) * x - x) / (x + 2.0) - 1.0; },
     {1, 1, 2, 2},
     {2, 0.5, 2, 11.0 / 3}},
    {"activations",
     [](const Flow& x) { return x.leaky_relu(0.5).clamp(-9, 3) + x.relu() / 2.0; },
     {1, 1, 2, 2},
     {-0.5, 3, 4.5, 5}},
    {"gelu",
     [](const Flow& x) { return x.gelu(); },
     {1, 1, 2, 2},
     {-0.1586553, 1.9544997, 2.9959503, 3.9998733}},
    {"views",
     [](const Flow& x) {
       const Flow flat = x.permute({0, 1, -1, 2}).reshape({1, -1});
       return flat.concat({flat.slice(1, 1, 1).expand({1, 2})}, -1);
     },
     {1, 6},
     {-1, 3, 2, 4, 3, 3}},
};

Network network_with_weights() {
  Network network;
  network.set_weight("window.weight", Tensor::of<float>({1, 1, 2, 2}, {1, 2, 3, 4}));
  network.set_weight("dense.weight", Tensor::of<float>({1, 2}, {1, 2}));
  for (const auto& [name, value] : std::map<std::string, float>{{"dense.bias", 0.5},
                                                                {"norm.weight", 2},
                                                                {"norm.bias", 1},
                                                                {"norm.running_mean", 1},
                                                                {"norm.running_var", 4}}) {
    network.set_weight(name, Tensor::of({1}, Floats{value}));
  }
  return network;
}

void expect_steps_right(const EngineOptions& options) {
  Network network = network_with_weights();
  const Flow x = network.input("x", {1, 1, 2, 2});
  for (const StepCase& row : kStepCases) {
    network.output(row.name, row.step(x));
  }
  const std::vector<Tensor> outputs =
      Engine(network, options).run({{"x", Tensor::of<float>({1, 1, 2, 2}, {-1, 2, 3, 4})}});
  for (std::size_t i = 0; i < std::size(kStepCases); ++i) {
    const StepCase& row = kStepCases[i];
    EXPECT_THAT(outputs.at(i), is_close_to(Tensor::of(row.shape, row.expected))) << row.name;
  }
}

TEST(Network, StepsMeanWhatPyTorchsDo) { expect_steps_right(kOnReference); }

TEST(NetworkGpu, StepsMeanWhatPyTorchsDo) {
  REQUIRE_GPU();
  expect_steps_right({{Device::Kind::kCuda}, Precision::kFp32});
}

TEST(Network, IsSavedWithItsPortsAndMetadata) {
  // The exporter uses these names for its own tensors, so they could collide.
  Network network;
  const Flow pixels = network.input("t0", {1, 2}, DataType::kUint8);
  const Flow scale = network.input("_t0", {1}, DataType::kFloat16);
  network.output("input0", pixels.cast(DataType::kFloat32) * scale + 1.0);
  network.output("output0", pixels);
  network.set_metadata("format", "yolov8");
  const ScratchFolder folder;
  network.save(folder / "a.onnx");

  EXPECT_EQ(load_model(folder / "a.onnx").metadata.at("format"), "yolov8");
  Engine engine(folder / "a.onnx", kOnReference);
  EXPECT_EQ(engine.inputs()[1].type.element, DataType::kFloat16);
  EXPECT_EQ(engine.outputs()[0].name, "input0");
  const Tensor bytes = Tensor::of<std::uint8_t>({1, 2}, {2, 255});
  const std::vector<Tensor> outputs =
      engine.run({{"t0", bytes}, {"_t0", Tensor::of({1}, Floats{2})}});
  EXPECT_THAT(outputs[0], is_close_to(Tensor::of<float>({1, 2}, {5, 511}), 0));
  EXPECT_THAT(outputs[1], is_close_to(bytes, 0));
}

TEST(Network, AStepThatDoesNotFitSaysWhyAndLeavesNoTrace) {
  Network network = network_with_weights();
  const Flow x = network.input("x", {1, 3, 2, 2});
  const Flow stranger = Network().input("x", {1});
  const std::pair<std::function<void()>, const char*> rows[] = {
      {[&] { x.conv("absent"); }, "'absent': there is no weight 'absent.weight'"},
      {[&] { x.conv("window"); }, "'window'"},
      {[&] { x.conv("dense"); }, "4 dimensions, not 1x2"},
      {[&] { x.softmax(4); }, "no axis 4"},
      {[&] {
         x.reshape({5, -1});
       },
       "'reshape'"},
      {[&] { x.max_pool({.size = 0}); }, "'max_pool'"},
      {[&] { x.resize(0, 2, Interpolation::kNearest); }, "holds nothing"},
      {[&] { x.group_norm("norm", 2); }, "2 groups"},
      {[&] { x + stranger; }, "another network"},
      {[&] { network.output("x", x); }, "named 'x' already"},
      {[&] { network.to_onnx(); }, "no output"},
      {[&] { Network("absent.safetensors").to_onnx(); }, "absent.safetensors: No such file"},
  };
  for (const auto& [step, message] : rows) {
    EXPECT_THAT(step, fails_with<ModelError>(message));
  }
  network.output("y", x.relu());
  EXPECT_EQ(Engine(network, kOnReference).outputs()[0].type.shape, x.shape());
}

}  // namespace
}  // namespace framejet::test
