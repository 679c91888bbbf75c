#include "framejet/engine.hpp"

#include "compiler/onnx/file.hpp"
#include "engine/backend.hpp"
#include "engine/cpu/openvino.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using Longs = std::vector<std::int64_t>;

/// A batch-1 export that would mix stacked items: it flattens its input, and sums all of it.
std::string write_flattening_model(const ScratchFolder& folder, std::int64_t width = 2) {
  const onnx::File file{
      13,
      {{"x", DataType::kFloat16, Shape{1, 1, width}}, {"n", DataType::kInt64, Shape{1}}},
      {{"flat", DataType::kFloat16}, {"sum", DataType::kFloat16}, {"next", DataType::kInt64}},
      {{"a", "Reshape", {"x", "row"}, {"flat"}},
       {"b", "ReduceSum", {"flat"}, {"sum"}, {{"keepdims", std::int64_t{0}}}},
       {"c", "Add", {"n", "one"}, {"next"}}},
      {{"row", Tensor::of({2}, Longs{1, -1})}, {"one", Tensor::of({}, Longs{1})}}};
  return folder.write("flat.onnx", onnx::serialize(file));
}

void expect_items_kept_apart(Device::Kind kind) {
  const ScratchFolder folder;
  Engine engine(write_flattening_model(folder),
                {.device = {kind}, .batch = 2, .tuning = Tuning::kOff});
  EXPECT_EQ(engine.device().kind, kind);
  const std::vector<Tensor> outputs =
      engine.run({{"x", Tensor::of<float>({3, 1, 2}, {1, 2, 3, 4, 5, 6})},
                  {"n", Tensor::of({3}, Longs{-1, 1LL << 40, 7})}});
  ASSERT_EQ(outputs.size(), 3);
  EXPECT_EQ(outputs[0].element(), DataType::kFloat16);
  EXPECT_THAT(outputs[0], is_close_to(Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, 6}), 0));
  EXPECT_THAT(outputs[1], is_close_to(Tensor::of<float>({3}, {3, 7, 11}), 0));
  EXPECT_THAT(outputs[2], is_close_to(Tensor::of({3}, Longs{0, (1LL << 40) + 1, 8})));
}

TEST(Engine, GivesStackedItemsWhatTheyGiveAloneOnTheReference) {
  expect_items_kept_apart(Device::Kind::kReference);
}

TEST(Engine, GivesStackedItemsWhatTheyGiveAloneOnTheCpu) {
  try {
    openvino::api();
  } catch (const DeviceError& error) {
    FRAMEJET_REQUIRE(false, error.what());
  }
  expect_items_kept_apart(Device::Kind::kCpu);
}

TEST(EngineGpu, GivesStackedItemsWhatTheyGiveAlone) {
  REQUIRE_GPU();
  expect_items_kept_apart(Device::Kind::kCuda);
}

TEST(Engine, TakesOpenExtentsFromExamples) {
  const ScratchFolder folder;
  const Engine engine(write_flattening_model(folder, onnx::kOpenExtent),
                      {.device = {Device::Kind::kReference}}, {{"x", random_tensor({4, 1, 5}, 1)}});
  EXPECT_EQ(to_string(engine.inputs()[0].type), "float16 1x1x5");
  EXPECT_EQ(to_string(engine.outputs()[0].type), "float16 1x5");
}

TEST(Engine, SaysWhatItExpectsOfAWrongInput) {
  const ScratchFolder folder;
  const std::string model = write_flattening_model(folder);
  Engine engine(model, {.device = {Device::Kind::kReference}});
  const Tensor x = random_tensor({1, 1, 2}, 1);
  const Tensor n = Tensor::of({1}, Longs{0});
  const std::pair<NamedTensors, const char*> rows[] = {
      {{{"x", x}},
       "flat.onnx: the input 'n' is missing: the model takes 'x' (float16 1x1x2), 'n' (int64 1)"},
      {{{"x", x}, {"n", n}, {"z", n}}, "there is no input 'z'"},
      {{{"x", x.reshaped({2})}, {"n", n}}, "'x' is float32 2; it must be float16 1x1x2"},
      {{{"x", random_tensor({0, 1, 2}, 1)}, {"n", n}}, "'x' is float32 0x1x2"},
      {{{"x", x}, {"n", n.cast(DataType::kFloat32)}}, "it must be int64 1"},
      {{{"x", x}, {"n", Tensor::of({2}, Longs{0, 0})}},
       "holds 2 items, but those before it hold 1"},
  };
  for (const auto& row : rows) {
    EXPECT_THAT([&] { engine.run(row.first); }, fails_with<ModelError>(row.second));
  }
  EXPECT_THAT([&] { Engine(model, {.batch = 0}).device(); }, fails_with<ConfigError>("1 to 1024"));
}

void expect_any_size_in_a_range(Device::Kind kind) {
  const ScratchFolder folder;
  EngineOptions options{.device = {kind}, .tuning = Tuning::kOff};
  set_shape(options, "x", "1x1x2:2x1x3:3x1x8");
  Engine engine(write_flattening_model(folder, onnx::kOpenExtent), options);
  EXPECT_EQ(to_string(engine.inputs()[0].type), "float16 1x1x3");
  const auto sums_of_ones = [&](std::int64_t items, std::int64_t width) {
    return engine.run({{"x", Tensor::of({items, 1, width}, std::vector(items * width, 1.0F))},
                       {"n", Tensor::of({items}, Longs(items))}})[1];
  };
  // More sizes than the engine keeps, and then the first again.
  for (const std::int64_t width : {3, 2, 8, 5, 6, 7, 3}) {
    const std::int64_t items = 1 + width % 3;
    EXPECT_THAT(sums_of_ones(items, width).reshaped({items}),
                is_close_to(Tensor::of({items}, Longs(items, width)).cast(DataType::kFloat16), 0));
  }
  EXPECT_THAT(
      [&] { sums_of_ones(1, 9); },
      fails_with<ModelError>("flat.onnx: the input 'x' is 1x1x9; it must be from 1x1x2 to 3x1x8"));
  EXPECT_THAT([&] { sums_of_ones(4, 3); }, fails_with<ModelError>("is 4x1x3; it must be from"));
}

TEST(Engine, TakesAnySizeInItsRange) { expect_any_size_in_a_range(Device::Kind::kReference); }

TEST(EngineGpu, TakesAnySizeInItsRange) {
  REQUIRE_GPU();
  expect_any_size_in_a_range(Device::Kind::kCuda);
}

TEST(MemoryLimit, ShrinksAChosenBatchAndRefusesAGivenOne) {
  constexpr std::int64_t kMebibyte = 1 << 20;
  CudaOptions options{.batches = {1, 2, 4, 8}, .max_memory_bytes = 50 * kMebibyte};
  const auto fitting = [&] { fit_batches(options, 10 * kMebibyte, 10 * kMebibyte); };
  EXPECT_THAT(fitting, fails_with<ModelError>("a batch of 8 needs 90.0 MiB"));
  options.may_shrink = true;
  fitting();
  EXPECT_EQ(options.batches, (std::vector{1, 2, 4}));
  options.max_memory_bytes = 19 * kMebibyte;
  EXPECT_THAT(fitting, fails_with<ModelError>("but the limit is 19.0 MiB"));
}

TEST(SelectGpu, FallsBackOnlyForAuto) {
  EXPECT_EQ(select_gpu({Device::Kind::kCpu}), nullptr);
  EXPECT_EQ(select_gpu({Device::Kind::kAuto, 999}), nullptr);
  EXPECT_THROW(select_gpu({Device::Kind::kCuda, 999}), DeviceError);
}

}  // namespace
}  // namespace framejet::test
