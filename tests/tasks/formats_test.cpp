#include "tasks/stage_plan.hpp"

#include "framejet/error.hpp"
#include "model/python_names.hpp"
#include "support/environment.hpp"
#include "tasks/detect/nms.hpp"
#include "tasks/labels/labels.hpp"

namespace framejet {
namespace {

using namespace std::string_view_literals;
using test::fails_with;
using testing::ElementsAre;
using Metadata = std::map<std::string, std::string>;
using Names = std::vector<std::string>;

ModelDescription model_with(const Shape& output, Metadata metadata = {}, int side = 640) {
  HfSettings hf_settings = read_hf_settings(nullptr, metadata);
  return {{{"images", {DataType::kFloat32, {1, 3, side, side}}}},
          {{"output0", {DataType::kFloat32, output}}},
          std::move(metadata),
          std::move(hf_settings)};
}

ModelDescription detr_with(int logits, Metadata metadata = {}, const char* name = "logits") {
  ModelDescription model = model_with({1, 100, logits}, std::move(metadata));
  model.outputs[0].name = name;
  model.outputs.push_back({"pred_boxes", {DataType::kFloat32, {1, 100, 4}}});
  return model;
}

ModelDescription rtdetr_with(int ranked_classes, Metadata metadata = {}) {
  ModelDescription model = model_with({1, 300, 4}, std::move(metadata));
  model.inputs.push_back({"orig_target_sizes", {DataType::kInt64, {1, 2}}});
  model.outputs.push_back({"scores", {DataType::kFloat32, {1, 300}}});
  model.outputs.push_back({"labels", {DataType::kInt64, {1, 300}}});
  model.ranked_classes = ranked_classes;
  return model;
}

std::string_view format_of(const ModelDescription& model) { return plan_inputs(model, {}).format; }

boxes::Head head_of(const StagePlan& plan) {
  return dynamic_cast<const NmsPostprocessor&>(*plan.postprocessor).head(plan.filter);
}

auto recognising(const ModelDescription& model) {
  return [model] { plan_inputs(model, {}); };
}

auto planning(const ModelDescription& model, const StageConfig& stage) {
  return [model, stage] { plan_stage(model, stage); };
}

const Metadata kOneName{{"names", "{0: 'face'}"}};
const Metadata kTwoNames{{"names", "{0: 'cat', 1: 'dog'}"}};

TEST(Formats, ShapesAndMetadataSettleTheUsualModels) {
  const std::pair<ModelDescription, std::string_view> cases[] = {
      {model_with({1, 84, 8400}), "yolov8"},
      {model_with({1, 84, 21}, {}, 32), "yolov8"},
      {model_with({1, 6, 34000}, kTwoNames), "yolov8"},  // With a grid of stride 4.
      {model_with({1, 25200, 85}), "yolov5"},
      {model_with({1, 102000, 85}, {}, 1280), "yolov5"},  // With a grid of stride 64.
      {model_with({1, 3549, 85}, {}, 416), "yolox"},
      {model_with({1, 10647, 85}, {}, 416), "yolov5"},
      {model_with({1, 25200, 6}, kOneName), "yolov5"},
      {model_with({1, 300, 6}, kOneName), "yolo-end2end"},
      {model_with({1, 300, 6}, kTwoNames), "yolo-end2end"},
      {model_with({1, 300, 6}, {{"end2end", "True"}}), "yolo-end2end"},
      {model_with({1, 25200, 6}, {{"format", "yolov5"}}), "yolov5"},
      {model_with({1, 84, 8400}, {{"format", "onnx"}}), "yolov8"},
      {model_with({1, 56, 8400}, {{"kpt_shape", "[17, 3]"}}), "yolov8"},
      {model_with({1, 56, 8400}, {{"task", "pose"}}), "yolov8"},
      {model_with({1, 300, 57}, {{"kpt_shape", "[17, 3]"}, {"end2end", "True"}}), "yolo-end2end"},
      {model_with({1, 1000}), "classify"},
      {model_with({1, 2, 1, 1}, kTwoNames), "classify"},
      {detr_with(92), "detr"},
      {rtdetr_with(0), "rtdetr"},
  };
  for (const auto& row : cases) {
    EXPECT_EQ(format_of(row.first), row.second) << to_string(row.first.outputs[0].type);
  }
}

TEST(Formats, AnOpenCaseListsItsCandidates) {
  EXPECT_THAT(recognising(model_with({1, 25200, 6})), fails_with<ConfigError>("format to yolov5"));
  EXPECT_THAT(recognising(model_with({1, 300, 6})),
              fails_with<ConfigError>("format to yolo-end2end"));
  ModelDescription yolov6 = model_with({1, 8400, 85});
  yolov6.ends_with_product = true;
  EXPECT_THAT(recognising(yolov6), fails_with<ConfigError>("format to yolov5"));
  EXPECT_THAT(recognising(model_with({1, 6300, 15}, {}, 320)),
              fails_with<ConfigError>("format to yolov5 or yolov5-landmarks"));
  EXPECT_THAT(recognising(model_with({1, 512})),
              fails_with<ConfigError>("format to classify or embedding"));
  EXPECT_THAT(recognising(model_with({1, 2, 3, 4, 5})),
              fails_with<ModelError>("'output0' of 1x2x3x4x5"));
  EXPECT_THAT(planning(yolov6, {.format = "yolo"}), fails_with<ConfigError>("raw or ostrack"));
  EXPECT_THAT(planning(yolov6, {.format = "yolo"}), fails_with<ConfigError>("use yolov5, yolov8"));
}

TEST(Formats, AMisfitGivesTheShapesExpectedAndFound) {
  EXPECT_THAT(planning(model_with({1, 25200, 85}), {.format = "yolov8"}),
              fails_with<ModelError>("(4 + classes) x anchors, found 'output0' of 1x25200x85"));
  for (const char* format : {"yolov5", "yolox", "yolo-end2end", "detr", "rtdetr", "yolov8-pose",
                             "yolov5-landmarks", "classify", "heatmap-pose", "embedding"}) {
    EXPECT_THAT(planning(model_with({1, 84, 8400}), {.format = format}),
                fails_with<ModelError>("found 'output0' of 1x84x8400"));
  }
  ModelDescription two_inputs = model_with({1, 84, 8400});
  two_inputs.inputs.push_back({"sizes", {DataType::kInt64, {1, 2}}});
  EXPECT_THAT(recognising(two_inputs), fails_with<ModelError>("'sizes' of 1x2"));
  ModelDescription reader = model_with({1, 9, 37});
  reader.probability_outputs = {0};
  EXPECT_THAT([&] { plan_stage(reader, {.format = "yolov8"}); }, fails_with<ModelError>("1x9x37"));
}

TEST(Formats, KeypointsAndMasksAreNotTakenForClasses) {
  const StageConfig yolov8{.format = "yolov8"};
  EXPECT_THAT(planning(model_with({1, 56, 8400}, {{"task", "obb"}}), yolov8),
              fails_with<ModelError>("its task is 'obb'"));
  EXPECT_THAT(planning(model_with({1, 56, 8400}, kOneName), yolov8),
              fails_with<ModelError>("for the 1 classes in its metadata"));
  EXPECT_THROW(format_of(model_with({1, 56, 8400})), ConfigError);
  EXPECT_THROW(format_of(model_with({1, 6300, 15}, {}, 320)), ConfigError);

  ModelDescription masks = model_with({1, 116, 8400});
  masks.outputs.push_back({"output1", {DataType::kFloat32, {1, 32, 160, 160}}});
  EXPECT_THAT(planning(masks, yolov8), fails_with<ModelError>("'output1' of 1x32x160x160"));
}

TEST(Formats, KeypointsAreCountedFromTheMetadataOrTheNames) {
  const auto counts = [](const ModelDescription& model, const char* format) {
    const boxes::Head head = head_of(plan_stage(model, {.format = format}));
    return std::array{head.classes, head.keypoints.count, head.keypoints.values};
  };
  EXPECT_THAT(counts(model_with({1, 14, 8400}, {{"kpt_shape", "(4, 2)"}}), ""),
              ElementsAre(2, 4, 2));
  EXPECT_THAT(counts(model_with({1, 56, 8400}), "yolov8-pose"), ElementsAre(1, 17, 3));
  EXPECT_THAT(counts(model_with({1, 25200, 15}), "yolov5-landmarks"), ElementsAre(2, 4, 2));
  EXPECT_THAT(counts(model_with({1, 25200, 16}), "yolov5-landmarks"), ElementsAre(1, 5, 2));
  EXPECT_THAT(counts(model_with({1, 25200, 19}, kTwoNames), "yolov5-landmarks"),
              ElementsAre(2, 6, 2));
  EXPECT_THAT(planning(model_with({1, 25200, 19}), {.format = "yolov5-landmarks"}),
              fails_with<ConfigError>("a row has 14 values: give labels"));
  for (const char* shape : {"[17]", "[17, 4]", "[-1, 3]", "[99999999999, 3]", "many"}) {
    EXPECT_THAT(recognising(model_with({1, 56, 8400}, {{"kpt_shape", shape}})),
                fails_with<ModelError>("'kpt_shape' in its metadata must be like"));
  }
  EXPECT_THAT(planning(model_with({1, 56, 8400}, {{"kpt_shape", "[18, 3]"}}), {.format = "yolov8"}),
              fails_with<ModelError>("found 'output0' of 1x56x8400"));
}

TEST(Formats, AnExpShowsThatYoloxGivesPixels) {
  ModelDescription model = model_with({1, 8400, 85});
  EXPECT_EQ(head_of(plan_stage(model, {})).encoding, boxes::BoxEncoding::kOffsetsFromCell);
  model.ends_with_exp = model.ends_with_product = true;
  EXPECT_EQ(head_of(plan_stage(model, {})).encoding, boxes::BoxEncoding::kCentreAndSize);
}

TEST(Formats, TheCountOfNamesTellsDetrsSoftmaxFromItsSigmoid) {
  const auto scoring = [](const ModelDescription& model) {
    return head_of(plan_stage(model, {})).scoring;
  };
  EXPECT_EQ(scoring(detr_with(3, kTwoNames)), boxes::Scoring::kSoftmax);
  EXPECT_EQ(scoring(detr_with(2, kTwoNames)), boxes::Scoring::kSigmoid);
  EXPECT_EQ(scoring(detr_with(92)), boxes::Scoring::kSoftmax);
  EXPECT_EQ(scoring(detr_with(80)), boxes::Scoring::kSigmoid);
  EXPECT_EQ(scoring(detr_with(7, {}, "labels")), boxes::Scoring::kSigmoid);
  EXPECT_THAT(recognising(detr_with(7)), fails_with<ConfigError>("give labels"));
}

TEST(Formats, RtDetrHasNamesWhereItsGraphShowsTheCount) {
  EXPECT_EQ(plan_stage(rtdetr_with(80), {}).labels[5], "bus");
  EXPECT_EQ(plan_stage(rtdetr_with(0), {}).labels[5], "5");
  EXPECT_THAT(planning(rtdetr_with(3, {{"id2label", "['a', 'b']"}}), {}),
              fails_with<ConfigError>("config.json has 2 names, but as rtdetr the model has 3"));
}

TEST(Formats, AHeadBeforeItsSuppressionIsNotTakenForRtDetr) {
  ModelDescription model = model_with({1, 8400, 4});
  model.outputs.push_back({"scores", {DataType::kFloat32, {1, 8400}}});
  model.outputs.push_back({"labels", {DataType::kUint8, {1, 8400}}});
  EXPECT_THROW(format_of(model), ModelError);
  model.outputs[2].type.element = DataType::kInt64;
  EXPECT_THROW(format_of(model), ModelError);
  EXPECT_THROW(plan_stage(model, {.format = "rtdetr"}), ModelError);
}

TEST(Formats, HfSettingsCountForTransformersAloneAndYieldToSettings) {
  const Metadata found{{"id2label", "['a', 'b']"},
                       {"preprocess.mean", "1 2 3"},
                       {"preprocess.scale", "0.5"},
                       {"preprocess.fit", "top-left"}};
  const StagePlan detr = plan_stage(detr_with(3, found), {.preprocess = {.scale = 2}});
  EXPECT_THAT(detr.labels, ElementsAre("a", "b"));
  EXPECT_EQ(head_of(detr).scoring, boxes::Scoring::kSoftmax);
  EXPECT_THAT(detr.preprocessing.mean, ElementsAre(1, 2, 3));
  EXPECT_EQ(detr.preprocessing.scale, 2);
  EXPECT_EQ(detr.preprocessing.fit, Fit::kTopLeft);

  const StagePlan yolo = plan_stage(model_with({1, 84, 8400}, found), {});
  EXPECT_EQ(yolo.labels[0], "person");
  EXPECT_THAT(yolo.preprocessing.mean, ElementsAre(0, 0, 0));
  EXPECT_THAT(planning(detr_with(92, {{"preprocess.std", "1 2"}}), {}),
              fails_with<ModelError>("must be 3 numbers"));
}

TEST(Formats, WithoutItsConfigOnlyTheRtDetrFamilyGoesUnnormalised) {
  EXPECT_EQ(plan_stage(detr_with(80), {}).preprocessing.mean[0], 0);
  EXPECT_EQ(plan_stage(detr_with(91), {}).preprocessing.mean[0], 0.485F);
  EXPECT_EQ(plan_stage(detr_with(80, {}, "labels"), {}).preprocessing.mean[0], 0.485F);
}

TEST(Formats, SettingsReplaceOnlyTheirOwnDefaults) {
  ModelDescription model = model_with({1, 84, 8400});
  const Preprocessing chosen = plan_stage(model, {.preprocess = {.pad = 0}}).preprocessing;
  EXPECT_EQ(chosen.pad, 0);
  EXPECT_FLOAT_EQ(chosen.scale, 1.0F / 255);
  EXPECT_THAT(planning(model, {.preprocess = {.std = {{1, 0, 1}}}}),
              fails_with<ConfigError>("not 0"));
  EXPECT_THAT(planning(model, {.preprocess = {.size = Size{320, 320}}}),
              fails_with<ConfigError>("takes 640 by 640"));
  model.inputs[0].type.element = DataType::kUint8;
  EXPECT_EQ(plan_stage(model, {}).preprocessing.scale, 1);
}

TEST(Labels, UnnamedClassesGetCocosNamesOrNumbers) {
  EXPECT_EQ(complete_labels({}, 80)[79], "toothbrush");
  EXPECT_EQ(complete_labels({}, 91)[6], "bus");
  EXPECT_EQ(complete_labels({}, 91)[90], "toothbrush");
  EXPECT_THAT(complete_labels({}, 2), ElementsAre("0", "1"));
  EXPECT_THAT(plan_stage(model_with({1, 6, 8400}, {{"names", "{0: 'caf\xe9'}"}}), {}).labels,
              ElementsAre("0", "1"));
}

TEST(Labels, AFileReadsCleanHoweverItWasSaved) {
  const test::ScratchFolder folder;
  for (const std::string_view bytes :
       {"a \"b\"\n人\n"sv, "\ufeffa \"b\"\r\n人"sv, "\n a \"b\"\t\n\n人\u00a0\n\n"sv,
        "\xff\xfe\x61\0 \0\"\0\x62\0\"\0\r\0\n\0\xba\x4e"sv}) {
    const StagePlan plan = plan_stage(model_with({1, 6, 8400}, kTwoNames),
                                      {.labels = folder.write("a", bytes), .classes = {"人"}});
    EXPECT_THAT(plan.labels, ElementsAre("a \"b\"", "人"));
    EXPECT_THAT(plan.filter.wanted, ElementsAre(0, 1));
  }
}

TEST(Labels, AFileThatDoesNotFitIsRefused) {
  const test::ScratchFolder folder;
  const ModelDescription model = model_with({1, 84, 8400});
  EXPECT_THAT(planning(model_with({1, 6, 8400}), {.labels = folder.write("three", "a\nb\nc\n")}),
              fails_with<ConfigError>("three has 3 names, but as yolov8 the model has 2"));
  EXPECT_THAT(planning(model, {.labels = folder.write("blank", " \n")}),
              fails_with<ConfigError>("blank: the file is empty"));
  EXPECT_THAT(planning(model, {.labels = folder / "none"}), fails_with<ConfigError>("none: No"));
}

TEST(Labels, ClassesGoByNameThenNumber) {
  const Names labels{"person", "3", "car", "bus", "car"};
  const auto choosing = [&](const char* name) {
    return [&labels, name] { wanted_classes(labels, Names{name}); };
  };
  EXPECT_THAT(wanted_classes(labels, Names{" car", "0"}), ElementsAre(1, 0, 1, 0, 1));
  EXPECT_THAT(wanted_classes(labels, Names{"3"}), ElementsAre(0, 1, 0, 0, 0));
  EXPECT_THAT(choosing("Persons"), fails_with<ConfigError>("did you mean 'person'?"));
  for (const char* wrong : {"5", "-1", "", "2x", "giraffe", "99999999999999999999999"}) {
    EXPECT_THAT(choosing(wrong), fails_with<ConfigError>("from 0 to 4, or a name: person, 3"));
  }
}

TEST(PythonNames, ReadsWhatReprAndJsonWrite) {
  EXPECT_EQ(parse_python_names(R"({0: 'a, b: }', 1: "dog's", 3: 'it\'s "x"\\', 4: 7,})"),
            (Names{"a, b: }", "dog's", "", "it's \"x\"\\", "7"}));
  EXPECT_EQ(parse_python_names(R"(['人', '\xe9\u4eba\U0001f697\t'])"), (Names{"人", "é人🚗\t"}));
  EXPECT_EQ(parse_python_names(R"({"1": "\ud83d\ude97", "0": "a"})"), (Names{"a", "🚗"}));
}

TEST(PythonNames, AnythingElseIsNothing) {
  for (const char* text : {"", "{", "{0: 'a'", "{0 'a'}", "['a' 'b']", "['a'] x", "['\\",
                           "['\\ud83d']", "['\\x4']", "{-1: 'a'}", "{4000000000: 'a'}", "[[]]"}) {
    EXPECT_EQ(parse_python_names(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace framejet
