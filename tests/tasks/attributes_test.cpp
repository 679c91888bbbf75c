// Classification, OCR, heatmaps and embeddings, on synthetic outputs.

#include <algorithm>
#include <cmath>
#include <random>

#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "tasks/stage_plan.hpp"

namespace framejet {
namespace {

using namespace std::string_view_literals;
using test::fails_with;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Optional;

constexpr Size kTextLine{320, 48};

enum class Values { kLogits, kProbabilities };

ModelDescription giving(const Shape& output, Values values, Size input = kTextLine) {
  ModelDescription model{{{"x", {DataType::kFloat32, {1, 3, input.height, input.width}}}},
                         {{"y", {DataType::kFloat32, output}}}};
  if (values == Values::kProbabilities) {
    model.probability_outputs = {0};
  }
  return model;
}

Tensor one_row(const std::vector<float>& values) {
  return Tensor::of({1, std::ssize(values)}, values);
}

/// A text model's output in which each time step gives 0.9 to one class. 20 steps look like CTC.
Tensor steps_of(std::vector<int> picks, int classes, bool class_major = false, int steps = 20) {
  picks.resize(steps, picks.back());
  Tensor output(
      {DataType::kFloat32, class_major ? Shape{1, classes, steps} : Shape{1, steps, classes}});
  for (int step = 0; step < steps; ++step) {
    output
        .values<float>()[class_major ? picks[step] * steps + step : step * classes + picks[step]] =
        0.9F;
  }
  return output;
}

class AttributeFormats : public testing::Test {
 protected:
  Attribute read(const Tensor& output, StageConfig stage, std::string_view labels = "",
                 Values values = Values::kProbabilities, Size input = kTextLine) const {
    stage.labels = labels.empty() ? "" : folder.write("labels.txt", labels);
    const StagePlan plan = plan_stage(giving(output.shape(), values, input), stage);
    return plan.postprocessor->run(plan.filter, {&output, 1}).attribute;
  }

  std::string text(const Tensor& output, std::string_view alphabet,
                   const char* format = "ctc") const {
    return read(output, {.format = format}, alphabet).text.value_or("none");
  }

  test::ScratchFolder folder;
};

TEST_F(AttributeFormats, OnlyLogitsGoThroughASoftmax) {
  const Attribute from_logits =
      read(one_row({500, 500 + std::log(3.0F), -900}), {}, "a\nb\nc", Values::kLogits);
  EXPECT_EQ(from_logits.label, "b");
  EXPECT_EQ(from_logits.class_id, 1);
  EXPECT_THAT(from_logits.score, Optional(FloatNear(0.75F, 1e-4F)));
  EXPECT_EQ(read(one_row({0.3F, 0.6F, 0.1F}), {}).score, 0.6F);
}

TEST_F(AttributeFormats, AClassIsTheBestThatIsWantedIfItScoresEnough) {
  const Tensor output = one_row({0.3F, 0.6F, 0.1F});
  EXPECT_EQ(read(output, {.classes = {"a", "c"}}, "a\nb\nc").label, "a");
  EXPECT_EQ(read(output, {.classes = {"c"}}, "a\nb\nc").class_id, std::nullopt);
  EXPECT_EQ(read(output, {.score = 0.7F}).class_id, std::nullopt);
  EXPECT_EQ(read(one_row({std::nanf(""), std::nanf("")}), {.score = 0}).class_id, std::nullopt);
  EXPECT_THAT([&] { read(output, {}, "a\nb\nc\nd"); },
              fails_with<ConfigError>("has 4 names, but as classify the model has 3"));
}

TEST_F(AttributeFormats, OneOutputSaysYesOrNo) {
  const Tensor logit = one_row({-std::log(4.0F)});
  const Attribute no = read(logit, {}, "no\nyes", Values::kLogits);
  EXPECT_EQ(no.label, "no");
  EXPECT_THAT(no.score, Optional(FloatNear(0.8F, 1e-6F)));
  EXPECT_EQ(read(one_row({0.7F}), {}, "no\nyes").label, "yes");
  EXPECT_EQ(read(one_row({0.4F}), {.classes = {"yes"}}, "no\nyes").score, 0.4F);
  EXPECT_EQ(read(one_row({0.7F}), {}, "helmet").label, "helmet");
  EXPECT_EQ(read(logit, {}, "helmet", Values::kLogits).label, "");
}

TEST_F(AttributeFormats, AClassifierIsPreparedAsItsMakersDo) {
  ModelDescription model = giving({1, 2}, Values::kProbabilities);
  EXPECT_EQ(plan_stage(model, {}).preprocessing.mean[0], 0.485F);
  model.hf_settings = {.class_names = {"a", "b"}, .preprocess = {.mean = {{0.5F, 0.5F, 0.5F}}}};
  EXPECT_EQ(plan_stage(model, {}).preprocessing.mean[0], 0.5F);
  EXPECT_THAT(plan_stage(model, {}).labels, ElementsAre("a", "b"));
  model.metadata["task"] = "classify";
  EXPECT_EQ(plan_stage(model, {}).preprocessing.mean[0], 0);
  EXPECT_EQ(plan_stage(model, {}).preprocessing.fit, Fit::kCenterCrop);
}

TEST_F(AttributeFormats, CtcJoinsRunsAndDropsBlanks) {
  const std::vector picks{4, 1, 1, 0, 1, 4, 2, 3, 3, 4};
  const Attribute found = read(steps_of(picks, 5), {}, "a\nb\n苏");
  EXPECT_EQ(found.text, "aa b苏");
  EXPECT_THAT(found.score, Optional(FloatNear(0.9F, 1e-6F)));
  EXPECT_EQ(text(steps_of(picks, 5).reshaped({20, 1, 5}), "ab苏"), "aa b苏");
  EXPECT_EQ(text(steps_of(picks, 5, true), "ab苏"), "aa b苏");
  EXPECT_EQ(text(steps_of({0}, 5), "abc"), "");
  EXPECT_EQ(read(steps_of(picks, 5), {.score = 0.95F}, "abc").text, "");
  EXPECT_EQ(read(steps_of(picks, 5), {.classes = {"a", "c"}}, "abc").text, "aac");
}

TEST_F(AttributeFormats, TheAlphabetMaySayWhereTheBlankIs) {
  const Tensor output = steps_of({0, 1, 2, 3}, 4);
  for (const char* alphabet :
       {"abc", "-abc", "#abc", "<blank>\na\nb\nc", "abc-", "a\nb\nc\n[CTCblank]"}) {
    EXPECT_EQ(text(output, alphabet), "abc") << alphabet;
  }
  EXPECT_EQ(text(output, "ab-"), "ab-");
  EXPECT_THAT([&] { text(output, "abcd"); },
              fails_with<ConfigError>("has 4 characters, so the output needs an axis of 5"));
}

TEST_F(AttributeFormats, AnAlphabetReadsTheSameHoweverItWasSaved) {
  const Tensor output = steps_of({1, 2, 3}, 4);
  for (const std::string_view alphabet :
       {"a\nb\n苏\n"sv, "\ufeffa\r\nb\r\n苏"sv, "a \n\n\tb\n \n苏\n\n"sv, "\ufeffab苏\r\n"sv,
        " ab苏 "sv, "a,b,苏"sv, "a b 苏\n"sv, "\xff\xfe\x61\0\x62\0\xcf\x82"sv}) {
    EXPECT_EQ(text(output, alphabet), "ab苏") << alphabet;
  }
  EXPECT_EQ(text(output, "a\n \nb"), "a b");
  EXPECT_EQ(text(output, "a \n\u3000 \nb "), "a\u3000b");
  EXPECT_THAT([&] { text(output, "char\na\nb"); }, fails_with<ConfigError>("first line, 'char'"));
  EXPECT_THAT([&] { text(output, ""); }, fails_with<ConfigError>("1x20x4 as text, give labels"));
}

TEST_F(AttributeFormats, CtcPadsWithZeroAfterAnyNormalising) {
  const ModelDescription model = giving({1, 40, 9}, Values::kProbabilities);
  for (const PreprocessOptions& options :
       {PreprocessOptions{},
        PreprocessOptions{.scale = 1.0F / 255, .mean = {{0.4F, 0.4F, 0.4F}}}}) {
    const StagePlan plan = plan_inputs(model, {.preprocess = options});
    const sampling::Normalization normalization = make_normalization(plan.preprocessing);
    EXPECT_EQ(plan.format, "ctc");
    EXPECT_NEAR(sampling::normalised(normalization, 0, normalization.pad), 0, 1e-6);
  }
}

TEST_F(AttributeFormats, SlotsKeepRepeatsAndDropPads) {
  const Tensor output = steps_of({0, 0, 1, 2}, 3, false, 5);
  EXPECT_EQ(text(output, "ab_", ""), "aab");
  EXPECT_EQ(text(output, "ab", "slots"), "aab");
  EXPECT_EQ(text(output.reshaped({1, 15}), "ab_", "slots"), "aab");
  EXPECT_THAT([&] { text(output, "ab", ""); }, fails_with<ConfigError>("format to ctc or slots"));
}

TEST_F(AttributeFormats, AHeatmapsPeakIsFoundBetweenItsCells) {
  for (const bool maps_last : {false, true}) {
    Tensor output({DataType::kFloat32, maps_last ? Shape{1, 16, 12, 2} : Shape{1, 2, 16, 12}});
    const auto at = [&](int map, int y, int x) -> float& {
      return output.values<float>()[maps_last ? (y * 12 + x) * 2 + map : (map * 16 + y) * 12 + x];
    };
    for (int y = 0; y < 16; ++y) {
      for (int x = 0; x < 12; ++x) {
        at(0, y, x) =
            static_cast<float>(std::exp(-(std::pow(x - 5.4, 2) + std::pow(y - 8.8, 2)) / 8));
      }
    }
    at(1, 15, 0) = 0.5F;
    const Attribute pose = read(output, {.format = "heatmap-pose"}, "", Values::kLogits, {48, 64});
    ASSERT_EQ(pose.keypoints.size(), 2);
    EXPECT_NEAR(pose.keypoints[0].x, 4 * 5.4, 0.1);
    EXPECT_NEAR(pose.keypoints[0].y, 4 * 8.8, 0.1);
    EXPECT_THAT(pose.keypoints[1], testing::FieldsAre(0, 60, 0.5F));
  }
}

TEST_F(AttributeFormats, AnEmbeddingHasLengthOneOrIsEmpty) {
  const StageConfig stage{.format = "embedding"};
  EXPECT_THAT(read(one_row({3e30F, -4e30F}), stage).embedding,
              ElementsAre(FloatNear(0.6F, 1e-6F), FloatNear(-0.8F, 1e-6F)));
  EXPECT_THAT(read(one_row({0, 0}), stage).embedding, ElementsAre());
  EXPECT_THAT(read(one_row({1, std::nanf("")}), stage).embedding, ElementsAre());
  EXPECT_THAT(
      [&] {
        read(one_row({1, 2}), {.format = "embedding", .classes = {"person"}});
      },
      fails_with<ConfigError>("no classes to choose from"));
}

/// The random values are multiples of 1/64, so that ties are common.
void expect_peaks_as_on_the_cpu(const ModelDescription& model, const StageConfig& stage) {
  constexpr int kItems = 3;
  const TensorType& type = model.outputs[0].type;
  const std::int64_t size = element_count(type.shape);
  const std::int64_t stride = size + 5;
  std::vector<float> values(kItems * stride);
  std::minstd_rand random(size);
  std::ranges::generate(values, [&] { return static_cast<float>(random() % 64) / 64; });
  values[size / 2] = std::nanf("");

  cuda::Stream stream(test::gpu());
  const cuda::DeviceBuffer memory(test::gpu(), values.size() * sizeof(float));
  stream.copy(memory.data(), values.data(), memory.size());
  const StagePlan plan = plan_stage(model, stage);
  const auto on_gpu = plan.postprocessor->on_gpu(
      plan.filter, {test::gpu(), {{memory.data(), stride, type}}, kItems});
  const cuda::PinnedBuffer results = on_gpu->make_results();
  on_gpu->enqueue(stream, kItems, results);
  stream.synchronize();

  for (int item = 0; item < kItems; ++item) {
    const Tensor output =
        Tensor::from_bytes(type, std::as_bytes(std::span(values).subspan(item * stride, size)));
    const Attribute expected = plan.postprocessor->run(plan.filter, {&output, 1}).attribute;
    const Attribute actual = on_gpu->read(results, item).attribute;
    EXPECT_EQ(actual.class_id, expected.class_id);
    EXPECT_EQ(actual.text, expected.text);
    EXPECT_EQ(actual.embedding, expected.embedding);
    EXPECT_NEAR(actual.score.value_or(-1), expected.score.value_or(-1), 1e-5);
    ASSERT_EQ(actual.keypoints.size(), expected.keypoints.size());
    for (std::size_t i = 0; i < actual.keypoints.size(); ++i) {
      EXPECT_NEAR(actual.keypoints[i].x, expected.keypoints[i].x, 1e-3);
      EXPECT_NEAR(actual.keypoints[i].y, expected.keypoints[i].y, 1e-3);
    }
  }
}

TEST(AttributesGpu, EveryFormatEqualsTheCpuTiesIncluded) {
  REQUIRE_GPU();
  const test::ScratchFolder folder;
  const std::string alphabet = folder.write("alphabet", "abcdefghij");
  const std::pair<Shape, StageConfig> cases[] = {
      {{1, 1}, {.format = "classify"}},
      {{1, 3}, {.format = "classify", .classes = {"0", "2"}}},
      {{1, 6625}, {.format = "classify"}},
      {{1, 40, 12}, {.format = "ctc", .labels = alphabet, .classes = {"a", "j"}}},
      {{1, 11, 18}, {.format = "ctc", .labels = alphabet}},
      {{1, 9, 11}, {.format = "slots", .labels = alphabet}},
      {{1, 5, 12, 80}, {.format = "heatmap-pose"}},
      {{1, 6, 40, 3}, {.format = "heatmap-pose"}},
      {{1, 512}, {.format = "embedding"}},
  };
  for (auto [shape, stage] : cases) {
    SCOPED_TRACE(stage.format + " of " + to_string(shape));
    stage.score = 0;
    for (const Values values : {Values::kLogits, Values::kProbabilities}) {
      expect_peaks_as_on_the_cpu(giving(shape, values), stage);
    }
  }
}

}  // namespace
}  // namespace framejet
