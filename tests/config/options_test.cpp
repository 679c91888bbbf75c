// Flags and Python's keywords, laid over a pipeline.

#include <set>

#include "config/validation.hpp"
#include "framejet/config_text.hpp"
#include "framejet/error.hpp"
#include "framejet/keys.hpp"
#include "support/environment.hpp"

namespace framejet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

PipelineConfig with_options(const std::string& yaml, const OptionValues& options) {
  PipelineConfig config = parse_pipeline(yaml);
  apply_options(config, options);
  return config;
}

TEST(Options, FlagsAndKeywordsSetTheSameKeys) {
  const OptionValues flags = {{"--model", {"m.onnx"}},
                              {"--classes", {"car,bus", "7"}},
                              {"--track", {"true"}},
                              {"--start", {"1, 2,3,4"}},
                              {"--shape", {"a=b=1x3"}},
                              {"--timeout", {"1m"}},
                              {"--max-watts", {"30"}},
                              {"--max-frames", {"9999999999"}},
                              {"--out", {"a.jsonl", "b,c.mp4"}},
                              {"--device", {"cuda:0,cuda:1"}}};
  const OptionValues keywords = {{"model", {"m.onnx"}},
                                 {"classes", {"car,bus,7"}},
                                 {"track", {"true"}},
                                 {"start", {"[1, 2, 3, 4]"}},
                                 {"shape", {"{a=b: 1x3}"}},
                                 {"timeout", {"60"}},
                                 {"max_watts", {"30"}},
                                 {"max_frames", {"9999999999"}},
                                 {"out", {"[a.jsonl, {uri: 'b,c.mp4'}]"}},
                                 {"device", {"[cuda:0, cuda:1]"}}};
  for (const OptionValues& options : {flags, keywords}) {
    const PipelineConfig config = with_options("{sources: [a, b], outputs: old.txt}", options);
    const StageConfig& stage = config.stages.at(0);
    EXPECT_EQ(stage.model, "m.onnx");
    EXPECT_THAT(stage.classes, ElementsAre("car", "bus", "7"));
    EXPECT_TRUE(stage.track);
    EXPECT_EQ(stage.start.at(0).box, (Box{1, 2, 3, 4}));
    EXPECT_THAT(stage.engine.shapes.at("a=b"), ElementsAre(1, 3));
    EXPECT_EQ(config.sources.at(0).timeout_seconds + config.sources.at(1).timeout_seconds, 120);
    EXPECT_EQ(config.limits.watts, 30);
    EXPECT_EQ(config.max_frames, 9'999'999'999);
    ASSERT_EQ(config.outputs.size(), 2);
    EXPECT_EQ(config.outputs[1].uri, "b,c.mp4");
    EXPECT_EQ(config.devices.size(), 2);
  }
}

TEST(Options, OverrideTheFileAndSetOverridesThem) {
  const std::string yaml = R"(
sources: [{uri: a, password: old}]
stages: [{name: a, batch: 2, plugins: own.so}, {name: b, start: [1, 1, 2, 2]}])";
  const PipelineConfig config = with_options(yaml, {{"--batch", {"4"}},
                                                    {"--plugin", {"new.so"}},
                                                    {"--start", {"1,2,3,4"}},
                                                    {"--password", {""}},
                                                    {"--set", {"stages.b.batch=8"}}});
  EXPECT_EQ(config.stages[0].engine.batch, 4);
  EXPECT_EQ(config.stages[1].engine.batch, 8);
  EXPECT_THAT(config.stages[0].engine.plugins, ElementsAre("new.so", "own.so"));
  EXPECT_EQ(config.stages[1].start.at(0).box, (Box{1, 2, 3, 4}));
  EXPECT_EQ(config.sources[0].password, "");

  const PipelineConfig replaced = with_options(
      yaml, {{"sources", {"[x, y]"}}, {"loop", {"true"}}, {"set", {"{stages.a.iou: 1}"}}});
  EXPECT_TRUE(replaced.sources.at(1).loop);
  EXPECT_EQ(replaced.stages[0].iou, 1);
}

TEST(Options, AnErrorNamesTheOptionAsItWasWritten) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"--max-watts", "0", "--max-watts must be from 1 to 100000, not 0"},
      {"max_frames", "0", "max_frames must be 1 or more, not 0"},
      {"--batch", "x", "--batch: expected a whole number"},
      {"--shape", "1x3", "--shape: expected a name, '=' and a value, not '1x3'"},
      {"--score", "1", "say which one, as in --set stages.a.score="},
      {"score", "1", "say which one, as in set={'stages.a.score'"},
      {"--start", "1,2,3,4", "--start: it needs exactly one stage"},
      {"rules", "[{for: soon}]", "rules: in 'for': expected a time"},
      {"--colour", "red", "unknown option '--colour'"}};
  for (const auto& row : cases) {
    const OptionValues options = {{std::get<0>(row), {std::get<1>(row)}}};
    EXPECT_THAT([&] { with_options("stages: [{name: a}, {name: b}]", options); },
                test::fails_with<ConfigError>(std::get<2>(row)));
  }
}

TEST(Options, EachHasItsOwnName) {
  std::set<std::string> keywords;
  for (const OptionInfo& option : pipeline_options()) {
    EXPECT_TRUE(keywords.insert(option.keyword).second) << option.keyword;
  }
  EXPECT_TRUE(keywords.contains("max_celsius"));
}

TEST(KeyRanges, ApplyToStructsFilledInCpp) {
  const PipelineConfig valid{.sources = {{"a.mp4"}}, .stages = {{.model = "m", .margin = -0.4F}}};
  EXPECT_NO_THROW(check_config(valid));
  const std::pair<void (*)(PipelineConfig&), const char*> cases[] = {
      {[](auto& config) { config.sources[0].aspect = 0; }, "aspect must be from 0.01 to 100"},
      {[](auto& config) { config.stages[0].iou = NAN; }, "iou must be from 0 to 1, not nan"},
      {[](auto& config) { config.stages[0].where.min_score = 1.1F; }, "to 1, not 1.1"},
      {[](auto& config) { config.stages[0].start = {{.at_seconds = -1}}; }, "at must be 0 or more"},
      {[](auto& config) { config.outputs = {{.uri = "mqtt://h", .qos = 3}}; }, "qos must be"},
      {[](auto& config) { config.limits.celsius = 200; }, "celsius must be from 1 to 125"}};
  for (const auto& [spoil, message] : cases) {
    PipelineConfig config = valid;
    spoil(config);
    EXPECT_THAT([&] { check_config(config); }, test::fails_with<ConfigError>(message));
  }
}

TEST(Suggestions, NameOnlyANearNeighbour) {
  const std::vector<std::string> known = {"--score", "--max-frames", "--calibration", "--help"};
  for (const char* typed : {"--scor", "--scroe", "--SCORE"}) {
    EXPECT_EQ(suggest_name(typed, known, Spelling::kFlag), "did you mean '--score'?") << typed;
  }
  EXPECT_THAT(suggest_name("--max_frames", known, Spelling::kFlag), HasSubstr("--max-frames"));
  EXPECT_THAT(suggest_name("--calib", known, Spelling::kFlag), HasSubstr("--calibration"));
  for (const char* typed : {"--threshold", "--hold", "--x", "--"}) {
    EXPECT_EQ(suggest_name(typed, known, Spelling::kFlag), "") << typed;
  }
  EXPECT_THAT([] { parse_pipeline("stages: [{banana: 1}]"); },
              test::fails_with<ConfigError>("unknown key 'banana'; see keys.md"));
}

TEST(Suggestions, TranslateUltralyticsInEachSpelling) {
  const std::vector<std::string> known = {"--score", "score", "--shape"};
  EXPECT_THAT(suggest_name("--conf", known, Spelling::kFlag), HasSubstr("write --score 0.25"));
  EXPECT_THAT(suggest_name("conf", known, Spelling::kKeyword), HasSubstr("write score=0.25"));
  EXPECT_THAT([] { parse_pipeline("vid-stride: 2"); },
              test::fails_with<ConfigError>("vid_stride, write a stage's `interval`"));
  // The advice is limited to the options at hand.
  EXPECT_THAT(suggest_name("--imgsz", known, Spelling::kFlag), HasSubstr("write --shape"));
  EXPECT_EQ(suggest_name("--save", known, Spelling::kFlag), "");
}

}  // namespace
}  // namespace framejet
