// Views, and concurrent callers, through the public interface.

#include <future>

#include "compiler/onnx/file.hpp"
#include "engine/backend.hpp"
#include "engine/cpu/openvino.hpp"
#include "framejet/engine.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using namespace std::chrono_literals;

/// A convolution of pictures of any width.
std::string write_conv_model(const ScratchFolder& folder) {
  const onnx::File file{13,
                        {{"x", DataType::kFloat32, Shape{1, 3, 8, onnx::kOpenExtent}}},
                        {{"y", DataType::kFloat32}},
                        {{"conv", "Conv", {"x", "w"}, {"y"}}},
                        {{"w", random_tensor({16, 3, 3, 3}, 1)}}};
  return folder.write("conv.onnx", onnx::serialize(file));
}

EngineOptions range_on(Device::Kind kind) {
  EngineOptions options{.device = {kind}, .tuning = Tuning::kOff};
  set_shape(options, "x", "1x3x8x4:2x3x8x8:8x3x8x16");
  return options;
}

void expect_callers_of_each_size_to_share_a_batch(Device::Kind kind) {
  const ScratchFolder folder;
  const std::string model = write_conv_model(folder);
  Engine alone(model, range_on(kind), {}, Batching{1h});
  Engine shared(model, range_on(kind), {}, Batching{1h, 3});
  EXPECT_EQ(shared.batch(), 8);

  std::vector<Tensor> inputs;
  std::vector<std::future<Tensor>> outputs;
  for (const std::int64_t items : {1, 2, 3}) {
    for (const std::int64_t width : {8, 5}) {
      const Tensor x = inputs.emplace_back(random_tensor({items, 3, 8, width}, items));
      outputs.push_back(std::async(std::launch::async, [&, x] {
        return shared.run({{"x", x}})[0];
      }));
    }
    const Tensor wrong = random_tensor({1, 3, 8, 8}, 1).cast(DataType::kInt32);
    EXPECT_THROW(shared.run({{"x", wrong}}), ModelError);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_THAT(outputs[i].get(), is_close_to(alone.run({{"x", inputs[i]}})[0], 0));
  }
  EXPECT_EQ(shared.counts().batches, 2);
  EXPECT_EQ(shared.counts().items, 12);
}

TEST(EngineBatching, CallersOfEachSizeShareABatchOnTheReference) {
  expect_callers_of_each_size_to_share_a_batch(Device::Kind::kReference);
}

TEST(EngineBatching, CallersOfEachSizeShareABatchOnTheCpu) {
  try {
    openvino::api();
  } catch (const DeviceError& error) {
    FRAMEJET_REQUIRE(false, error.what());
  }
  expect_callers_of_each_size_to_share_a_batch(Device::Kind::kCpu);
}

TEST(EngineBatchingGpu, CallersOfEachSizeShareABatch) {
  REQUIRE_GPU();
  expect_callers_of_each_size_to_share_a_batch(Device::Kind::kCuda);
}

TEST(EngineBatching, RefusesValuesThatMakeNoSense) {
  const auto opening = [](Batching batching) {
    return [=] { return Engine("unread.onnx", {}, {}, batching).batch(); };
  };
  EXPECT_THAT(opening({-1ms}), fails_with<ConfigError>("is -1"));
  EXPECT_THAT(opening({2h}), fails_with<ConfigError>("it must be from 0 to 3600000"));
  EXPECT_THAT(opening({1ms, 0}), fails_with<ConfigError>("must be at least 1"));
}

TEST(EngineSizes, AreBuiltAheadOnRequest) {
  const ScratchFolder folder;
  Engine engine(write_conv_model(folder), range_on(Device::Kind::kReference));
  EXPECT_TRUE(engine.is_built_for({{"x", {5, 3, 8, 8}}}));
  EXPECT_FALSE(engine.is_built_for({{"x", {1, 3, 8, 6}}}));
  engine.build_for({{"x", {2, 3, 8, 6}}});
  EXPECT_TRUE(engine.is_built_for({{"x", {1, 3, 8, 6}}}));
  EXPECT_THROW(engine.build_for({{"x", {1, 3, 8, 17}}}), ModelError);
}

TEST(EngineViews, MayHaveAnyStridesOnTheHost) {
  const ScratchFolder folder;
  Engine engine(write_conv_model(folder), range_on(Device::Kind::kReference));
  // One grey picture, upside down, as each of three channels.
  const std::vector<float> grey = values_of<float>(random_tensor({8, 8}, 1));
  std::vector<float> dense(3 * grey.size());
  for (std::size_t i = 0; i < dense.size(); ++i) {
    dense[i] = grey[(7 - i / 8 % 8) * 8 + i % 8];
  }
  const TensorType type{DataType::kFloat32, {1, 3, 8, 8}};
  const Tensor expected = engine.run({{"x", Tensor::of(type.shape, dense)}})[0];
  EXPECT_THAT(engine.run_on_host({{"x", {type, dense.data()}}})[0], is_close_to(expected, 0));
  EXPECT_THAT(engine.run_on_host({{"x", {type, &grey[56], {0, 0, -8, 1}}}})[0],
              is_close_to(expected, 0));
}

TEST(EngineViews, AreRefusedWithWhatWasExpected) {
  const ScratchFolder folder;
  Engine engine(write_conv_model(folder), range_on(Device::Kind::kReference));
  const Tensor x = random_tensor({1, 3, 8, 8}, 1);
  const std::byte* data = x.bytes().data();
  const std::pair<TensorView, const char*> rows[] = {
      {{x.type(), data, {}, 0}, "conv.onnx: the input 'x' is on cuda:0; it must be in host memory"},
      {{x.type(), data, {1}}, "has 1 strides; it must have none, or one for each of 4 axes"},
      {{x.type(), data + 1}, "its address must be a multiple of 4"},
      {{x.type(), nullptr}, "and not null"},
  };
  for (const auto& row : rows) {
    const NamedViews inputs{{"x", row.first}};
    EXPECT_THAT([&] { engine.run_on_host(inputs); }, fails_with<ModelError>(row.second));
    EXPECT_THAT([&] { engine.run_on_gpu(inputs); }, fails_with<ModelError>(row.second));
  }
  const NamedViews on_host{{"x", {x.type(), data}}};
  EXPECT_THAT([&] { engine.run_on_gpu(on_host); }, fails_with<ModelError>("runs on the CPU"));
}

TEST(EngineViews, ALongStackIsInterruptedBetweenBatches) {
  const ScratchFolder folder;
  Engine engine(
      write_conv_model(folder),
      {.device = {Device::Kind::kReference}, .batch = 2, .shapes = {{"x", {1, 3, 8, 8}}}});
  const Tensor x = random_tensor({9, 3, 8, 8}, 1);
  const NamedViews inputs{{"x", {x.type(), x.bytes().data()}}};
  EXPECT_THROW(engine.run_on_host(inputs, [] { throw std::bad_cast(); }), std::bad_cast);
  EXPECT_EQ(engine.counts().items, 2);
}

}  // namespace
}  // namespace framejet::test
