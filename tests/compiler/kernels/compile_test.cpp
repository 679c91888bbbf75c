#include <filesystem>
#include <map>
#include <set>

#include "base/parallel.hpp"
#include "cuda/nvrtc.hpp"
#include "engine/cuda/layers.hpp"
#include "model/model.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/graphs/quantized_graphs.hpp"

namespace framejet {
namespace {

class Architecture : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, Architecture, testing::Values(75, 80, 86, 87, 89, 90, 100, 110, 120),
                         testing::PrintToStringParamName());

/// The stems of the embedded headers that define a kernel.
std::set<std::string> all_kernels(const Tactic& any, int architecture) {
  std::set<std::string> kernels;
  for (const cuda::Header& header : any.source().headers) {
    if (std::string_view(header.text).find("__global__") != std::string_view::npos) {
      kernels.insert(std::filesystem::path(header.name).stem());
    }
  }
  kernels.erase("lazy_head_rows");  // No layer uses it; the LazyHead tests compile it.
  if (architecture != 90) {
    kernels.erase("attention_hopper");
    kernels.erase("conv_hopper");
  }
  return kernels;
}

std::string form_of(const Tactic& tactic) {
  return fmt::format("{}{}", tactic.cluster_blocks > 1 ? " in clusters" : "",
                     tactic.config.find("kTokensSlot") != std::string::npos ? " in windows" : "");
}

TEST_P(Architecture, EveryKernelCompilesInEveryPrecision) {
  REQUIRE_NVRTC();
  const cuda::GpuInfo gpu = test::gpu_of(GetParam());
  std::map<std::pair<std::string, Precision>, Tactic> samples;
  std::set<std::string> kernels;
  for (const Precision precision : {Precision::kFp16, Precision::kTf32, Precision::kFp32}) {
    for (const test::GraphCase& graph : test::all_cases()) {
      const Plan plan = make_plan(test::make_graph(graph.build), {precision});
      const std::vector<Layer> layers = layers_of(plan);
      for (const StepPair& pair :
           precision == Precision::kFp16 ? plan.pairs : std::vector<StepPair>()) {
        for (const Tactic& tactic : find_tactics(layers_of(pair, layers), {gpu, 1, 8})) {
          kernels.insert(tactic.kernel);
          samples.try_emplace(
              {tactic.kernel + " with " + std::string(name_of(layers[pair.first].op)) +
                   std::string(name_of(layers[pair.second].op)) + form_of(tactic),
               precision},
              tactic);
        }
      }
      for (const Layer& layer : layers) {
        const bool multiplies = std::holds_alternative<op::Conv>(layer.op) ||
                                std::holds_alternative<op::MatMul>(layer.op) ||
                                std::holds_alternative<op::Attention>(layer.op);
        std::vector<Tactic> tactics = find_tactics(layer, {gpu, 1, 5});
        tactics.push_back(find_tactics(layer, {.gpu = gpu, .job_items = 1}).front());
        for (const Tactic& tactic : tactics) {
          kernels.insert(tactic.kernel);
          samples.try_emplace(
              {tactic.kernel + form_of(tactic), multiplies ? layer.precision : Precision::kFp16},
              tactic);
        }
      }
    }
  }
  EXPECT_EQ(kernels, all_kernels(samples.begin()->second, GetParam()));

  parallel_for(std::ssize(samples), [&](std::int64_t i) {
    const Tactic& tactic = std::next(samples.begin(), i)->second;
    EXPECT_THAT(cuda::compile(tactic.source(), gpu), testing::StartsWith("\177ELF"));
  });
}

TEST_P(Architecture, EveryKernelCompilesWithInt8Tensors) {
  REQUIRE_NVRTC();
  const cuda::GpuInfo gpu = test::gpu_of(GetParam());
  std::map<std::string, Tactic> samples;
  const auto offer = [&](const Tactic& tactic) {
    if (tactic.config.find("Scaled<") != std::string::npos) {
      const auto has = [&](const char* text) {
        return tactic.config.find(text) != std::string::npos;
      };
      samples.try_emplace(fmt::format("{}{}{}{}", tactic.kernel, has("Int8Math") ? " int8" : "",
                                      has("kComparesWords = true") ? " words" : "",
                                      has("struct Second") ? " pair" : ""),
                          tactic);
    }
  };
  for (const auto cases : {test::int8_storage_cases(), test::int8_cases()}) {
    for (const test::GraphCase& graph : cases) {
      const Plan plan =
          make_plan(test::quantized(test::make_graph(graph.build)), {Precision::kInt8});
      const std::vector<Layer> layers = layers_of(plan);
      for (const Layer& layer : layers) {
        std::ranges::for_each(find_tactics(layer, {gpu, 1, 4}), offer);
      }
      for (const StepPair& pair : plan.pairs) {
        std::ranges::for_each(find_tactics(layers_of(pair, layers), {gpu}), offer);
      }
    }
  }
  for (const char* wanted : {"conv_gemm int8", "conv_patch int8", "conv_depthwise", "pool words"}) {
    EXPECT_TRUE(samples.contains(wanted)) << wanted;
  }
  EXPECT_EQ(samples.contains("conv_hopper int8 pair"), GetParam() == 90);

  parallel_for(std::ssize(samples), [&](std::int64_t i) {
    const Tactic& tactic = std::next(samples.begin(), i)->second;
    EXPECT_THAT(cuda::compile(tactic.source(), gpu), testing::StartsWith("\177ELF"));
  });
}

void expect_no_first_choice_spills(int architecture, int batch) {
  cuda::GpuInfo gpu = test::gpu_of(architecture);
  gpu.multiprocessors = 48;
  const Plan plan =
      make_plan(open_model(test::asset("models/yolov8n.onnx"), {}, Size{640, 640}).graph,
                {.native_ports = true});
  std::map<std::string, Tactic> choices;
  for (const Layer& layer : layers_of(plan)) {
    const Tactic tactic = find_tactics(layer, {gpu, batch, 1}).front();
    choices.try_emplace(tactic.source().text, tactic);
  }
  parallel_for(std::ssize(choices), [&](std::int64_t i) {
    const Tactic& tactic = std::next(choices.begin(), i)->second;
    EXPECT_FALSE(cuda::spills_registers(tactic.source(), gpu)) << tactic.name();
  });
}

TEST_P(Architecture, NoFirstChoiceOfADetectorSpillsRegisters) {
  REQUIRE_NVRTC();
  REQUIRE_ASSET("models/yolov8n.onnx");
  expect_no_first_choice_spills(GetParam(), 32);
  // Single frames get other tilings. These three differ most in their use of registers.
  if (GetParam() == 75 || GetParam() == 86 || GetParam() == 120) {
    expect_no_first_choice_spills(GetParam(), 1);
  }
}

TEST(ShortJobs, ShareOneKernelAmongConvolutionsWithTheSameEpilogue) {
  const cuda::GpuInfo gpu{"H100", 90, 132, 227 << 10};
  const Plan plan = make_plan(test::make_graph([](test::Net& n) {
                                ValueId x = n.input({1, 16, 60, 50});
                                for (const int channels : {24, 40, 64, 72}) {
                                  x = n.silu(n.conv(x, channels, channels < 64 ? 3 : 1));
                                }
                                n.output(n.conv(x, 8));
                              }),
                              {});
  const auto count_kernels = [&](std::optional<int> job_items) {
    std::set<std::string> sources;
    for (const Layer& layer : layers_of(plan)) {
      if (std::holds_alternative<op::Conv>(layer.op)) {
        sources.insert(find_tactics(layer, {.gpu = gpu, .job_items = job_items})[0].source().text);
      }
    }
    return sources.size();
  };
  EXPECT_EQ(count_kernels(1), 2);
  EXPECT_EQ(count_kernels(1'000'000), 5);
  EXPECT_EQ(count_kernels(std::nullopt), 5);
}

}  // namespace
}  // namespace framejet
