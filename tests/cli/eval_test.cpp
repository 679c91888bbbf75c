#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "color_model.hpp"
#include "support/clips.hpp"
#include "support/process.hpp"

namespace framejet::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

/// The model finds the middle half of each picture, and labels it with its colour.
class EvalCommand : public testing::Test {
 protected:
  EvalCommand() {
    folder.write("model.onnx", color_model());
    folder.write("colours.txt", "red\ngreen\nblue\n");
    std::filesystem::create_directory(folder / "images");
    std::filesystem::create_directory(folder / "labels");
    for (const auto& picture : {std::pair("a", Rgb{200, 0, 0}), {"b", Rgb{0, 0, 200}}}) {
      write_image(folder / fmt::format("images/{}.png", picture.first),
                  {.size = {80, 80}, .paint = [&](Size, int, int, int) { return picture.second; }});
    }
  }

  /// The red box is exact. The blue box has an IoU of 0.625, so it matches at 3 of 10 thresholds.
  void write_coco(std::string_view second_name = "Blue") const {
    folder.write("truth.json", fmt::format(R"({{
        "images": [{{"id": 1, "file_name": "a.png"}}, {{"id": 2, "file_name": "b.png"}}],
        "categories": [{{"id": 5, "name": "red"}}, {{"id": 3, "name": "{}"}}],
        "annotations": [{{"image_id": 1, "category_id": 5, "bbox": [20, 20, 40, 40]}},
                        {{"image_id": 2, "category_id": 3, "bbox": [20, 20, 40, 25]}}]}})",
                                           second_name));
  }

  Outcome eval(Words words, const std::string& names = "colours.txt") const {
    words.insert(words.begin(), {program("framejet"), "eval", "model.onnx", "images", "--format",
                                 "yolov8", "--device", "reference", "--labels", names});
    return Process(folder.path(), words).wait();
  }

  const ScratchFolder folder;
};

TEST_F(EvalCommand, PairsClassesByNameAndWritesResults) {
  write_coco();
  const Outcome outcome = eval({"--truth", "truth.json", "--json", "--predictions", "found.json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const auto report = nlohmann::json::parse(outcome.out);
  EXPECT_NEAR(report["ap"], 65, 1e-9);
  EXPECT_EQ(report["classes"][0]["name"], "Blue");
  EXPECT_NEAR(report["classes"][0]["ap"], 30, 1e-9);
  EXPECT_TRUE(report["ap_large"].is_null());
  EXPECT_GT(report["model_ms"], 0);

  const auto found = nlohmann::json::parse(std::ifstream(folder / "found.json"));
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[1]["image_id"], 2);
  EXPECT_EQ(found[1]["category_id"], 3);
  EXPECT_EQ(found[1]["bbox"], nlohmann::json({20, 20, 40, 40}));

  EXPECT_THAT(eval({"--truth", "truth.json", "--classes", "red"}).out,
              ContainsRegex("AP +100.00 on 2 images"));
}

TEST_F(EvalCommand, YoloLabelsScoreTheSame) {
  folder.write("labels/a.txt", "0 0.5 0.5 0.5 0.5\n");
  folder.write("labels/b.txt", "2 0.5 0.40625 0.5 0.3125\n");
  EXPECT_THAT(eval({"--truth", "labels"}).out, ContainsRegex("AP +65.00 on 2 images"));
  folder.write("labels/classes.txt", "blue\ngreen\nred\n");
  EXPECT_THAT(eval({"--truth", "labels"}).out, ContainsRegex("AP +0.00 on 2 images"));
}

TEST_F(EvalCommand, SaysWhenClassesDoNotPair) {
  write_coco("navy");
  const Outcome some = eval({"--truth", "truth.json"});
  EXPECT_THAT(some.out, ContainsRegex("AP +50.00"));
  EXPECT_THAT(some.err, HasSubstr("the model lacks their names: navy"));

  const Outcome none = eval({"--truth", "truth.json"}, folder.write("other.txt", "x\ny\nz\n"));
  EXPECT_EQ(none.status, 2);
  EXPECT_THAT(none.err, HasSubstr("none of the labels' classes"));
}

TEST_F(EvalCommand, NeitherOverwritesTheTruthNorScoresWithoutAnImage) {
  write_coco();
  EXPECT_EQ(eval({"--truth", "truth.json", "--predictions", "./truth.json"}).status, 2);
  folder.write("scales.json", "{}");
  EXPECT_THAT(eval({"--truth", "truth.json", "--calibration", "scales.json", "--predictions",
                    "scales.json"})
                  .err,
              HasSubstr("would overwrite the calibration"));
  folder.write("images/b.png", "not a picture");
  const Outcome outcome = eval({"--truth", "truth.json"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("1 of the labelled images could not be read"));
  EXPECT_EQ(outcome.out, "");
}

}  // namespace
}  // namespace framejet::test
