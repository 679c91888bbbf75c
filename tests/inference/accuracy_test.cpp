// Trained models on real photos, cropped as a cascade crops them.

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "built_model.hpp"
#include "preprocess/crops.hpp"
#include "preprocess/sampler.hpp"

namespace framejet {
namespace {

using test::BuiltModel;

/// The rows of a ground-truth table, without its header.
std::vector<std::vector<std::string>> truth_rows(std::string_view name) {
  std::ifstream file(test::asset(fmt::format("truth/{}.tsv", name)));
  std::vector<std::vector<std::string>> rows;
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    std::istringstream cells(line);
    rows.emplace_back(std::istream_iterator<std::string>(cells),
                      std::istream_iterator<std::string>());
  }
  return rows;
}

/// The plate's text in capitals, without punctuation.
std::string plate_number(const Attribute& reading) {
  std::string text = reading.text.value_or("");
  for (const std::string_view dot : {"·", "•", "：", "。", "，"}) {
    for (std::size_t at = text.find(dot); at != std::string::npos; at = text.find(dot)) {
      text.erase(at, dot.size());
    }
  }
  std::erase_if(text, [](unsigned char c) { return c < 128 && std::isalnum(c) == 0; });
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

/// Runs the model on an object's crop, with the pipeline's default margin and straightening.
std::vector<InferenceResult> infer_object(const BuiltModel& model, const Frame& frame,
                                          const Detection& object, bool two_rows = false) {
  const ModelTraits& traits = model.traits;
  const ModelTraits parent;
  const RegionFinder find =
      traits.task.plan_regions({.input = "parent", .two_rows = two_rows}, traits, &parent);
  std::vector<InferenceRequest> requests;
  for (const Region& region :
       find(frame.picture, {.box = object.box, .keypoints = object.keypoints})) {
    requests.push_back({region, frame.ready});
  }
  return model.infer(requests).results;
}

InferenceResult infer_frame(const BuiltModel& model, const Frame& frame) {
  return model.infer_frames({&frame, 1}).results.at(0);
}

/// COCO's object keypoint similarity.
double similarity(const nlohmann::json& person, std::span<const Keypoint> found) {
  constexpr double kSigmas[] = {.026, .025, .025, .035, .035, .079, .079, .072, .072,
                                .062, .062, .107, .107, .087, .087, .089, .089};
  const std::vector<double> truth = person["keypoints"];
  double sum = 0;
  for (std::size_t i = 0; i < std::size(kSigmas); ++i) {
    const double distance = std::hypot(found[i].x - truth[3 * i], found[i].y - truth[3 * i + 1]);
    const double spread = 8 * kSigmas[i] * kSigmas[i] * person["area"].get<double>();
    sum += truth[3 * i + 2] > 0 ? std::exp(-distance * distance / spread) : 0;
  }
  return sum / person["num_keypoints"].get<double>();
}

/// The parameter is true for the GPU.
class Trained : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    REQUIRE_ASSET("models/ppocrv4_rec.onnx");
    if (GetParam()) {
      REQUIRE_GPU();
      gpu = test::gpu();
    } else {
      REQUIRE_CPU_ENGINE();
    }
  }

  BuiltModel open(std::string_view name, StageConfig stage = {}) const {
    stage.model = test::asset(fmt::format("models/{}.onnx", name));
    stage.labels = stage.labels.empty() ? "" : test::asset("models/" + stage.labels);
    return {stage, gpu};
  }

  BuiltModel open_ppocr() const { return open("ppocrv4_rec", {.labels = "ppocr_keys.txt"}); }
  BuiltModel open_plates() const { return open("plate_detector", {.format = "yolov5-landmarks"}); }

  Frame photo(const std::string& name) const {
    return test::read_frame(test::asset("images/" + name), gpu);
  }

  /// The mean of what `score` gives for each person who has keypoints.
  double over_people(
      const std::function<double(const Frame&, const nlohmann::json&)>& score) const {
    const auto truth =
        nlohmann::json::parse(std::ifstream(test::asset("truth/coco_keypoints4.json")));
    double sum = 0;
    int people = 0;
    for (const nlohmann::json& person : truth["annotations"]) {
      if (person["num_keypoints"] > 0) {
        sum +=
            score(photo(fmt::format("coco_keypoints4/{:012}.jpg", person["image_id"].get<int>())),
                  person);
        ++people;
      }
    }
    return recorded(sum / people);
  }

  /// Records a figure for the docs, which `--gtest_output=json` shows.
  static double recorded(double figure) {
    RecordProperty("figure", fmt::format("{:.4g}", figure));
    return figure;
  }

  std::shared_ptr<cuda::Gpu> gpu;
};

TEST_P(Trained, VehiclesThenPlatesThenSlotsReadEuropeanPlates) {
  const BuiltModel vehicles =
      open("yolox_nano", {.classes = {"car", "motorcycle", "bus", "truck"}});
  const BuiltModel plates = open_plates();
  const BuiltModel reader = open("plate_reader_cct", {.labels = "cct_alphabet.txt"});
  const auto without_o = [](std::string text) {
    std::ranges::replace(text, 'O', '0');
    return text;
  };
  int right = 0;
  for (const auto& row : truth_rows("plates_eu")) {
    const Frame frame = photo("plates_eu/" + row.front());
    std::vector<std::string> texts;
    for (const Detection& vehicle : infer_frame(vehicles, frame).objects) {
      const InferenceResult inside = infer_object(plates, frame, vehicle).at(0);
      for (const Detection& plate : inside.objects) {
        texts.push_back(
            without_o(plate_number(infer_object(reader, frame, plate).at(0).attribute)));
      }
    }
    right += std::ranges::count(texts, without_o(row.back())) > 0 ? 1 : 0;
  }
  EXPECT_GE(recorded(right), 51);
}

TEST_P(Trained, CtcReadsChinesePlatesAndOnlyItsPeaksComeBack) {
  const BuiltModel reader = open_ppocr();
  EXPECT_EQ(reader.traits.input, (Size{320, 48}));
  EXPECT_EQ(reader.traits.format, "ctc");
  const auto rows = truth_rows("plate_crops_cn");
  std::vector<Frame> frames(rows.size());
  std::ranges::transform(rows, frames.begin(),
                         [&](const auto& row) { return photo("plate_crops_cn/" + row[0]); });
  const BatchResult batch = reader.infer_frames(frames);
  int right = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    right += plate_number(batch.results[i].attribute) == rows[i][1] ? 1 : 0;
  }
  EXPECT_GE(recorded(right), 96);
  // Each of 25 batches copies four timestamps, and the peaks of four crops of 40 time steps.
  EXPECT_EQ(batch.bytes_to_host, gpu ? 25 * (4 * 8 + 4 * 40 * 16) : 0);
}

TEST_P(Trained, ASlantedPlateIsReadAndItsColourTold) {
  const Frame frame = photo("slanted_plate.jpg");
  const BuiltModel plates = open_plates();
  EXPECT_EQ(plates.traits.keypoints, 4);
  const Detection plate = infer_frame(plates, frame).objects.at(0);
  EXPECT_EQ(plate.class_id, 0);
  const Attribute number = infer_object(open_ppocr(), frame, plate).at(0).attribute;
  EXPECT_EQ(plate_number(number), "苏ED51712");
  const BuiltModel colours =
      open("plate_colour",
           {.preprocess = {.color = ColorOrder::kBgr, .mean = {{0, 0, 0}}, .std = {{1, 1, 1}}}});
  EXPECT_EQ(colours.traits.format, "classify");
  EXPECT_EQ(infer_object(colours, frame, plate).at(0).attribute.class_id, 1);  // Green.
}

TEST_P(Trained, APoseDetectorMatchesItsReference) {
  const BuiltModel model = open("yolo11n_pose");
  ASSERT_EQ(model.traits.keypoints, 17);
  const double mean = over_people([&](const Frame& frame, const nlohmann::json& person) {
    double best = 0;
    for (const Detection& found : infer_frame(model, frame).objects) {
      best = std::max(best, similarity(person, found.keypoints));
    }
    return best;
  });
  EXPECT_NEAR(mean, 0.78, 0.02);
}

TEST_P(Trained, HeatmapsMatchTheirReference) {
  const BuiltModel model = open("simplepose");
  ASSERT_EQ(model.traits.format, "heatmap-pose");
  const double mean = over_people([&](const Frame& frame, const nlohmann::json& person) {
    const std::vector<float> at = person["bbox"];
    const Detection object{{at[0], at[1], at[0] + at[2], at[1] + at[3]}};
    return similarity(person, infer_object(model, frame, object).at(0).attribute.keypoints);
  });
  EXPECT_NEAR(mean, 0.79, 0.02);
}

TEST_P(Trained, AnEmbeddingTellsPeopleApart) {
  const BuiltModel model = open("osnet_x0_25", {.format = "embedding"});
  const Frame frame = photo("bus.jpg");
  const auto embed = [&](const Box& box) {
    return infer_object(model, frame, {box}).at(0).attribute.embedding;
  };
  const std::vector<float> person = embed({50, 398, 245, 903});
  const auto cosine = [&](const std::vector<float>& other) {
    return std::inner_product(other.begin(), other.end(), person.begin(), 0.0);
  };
  ASSERT_EQ(person.size(), 512);
  EXPECT_NEAR(cosine(person), 1, 1e-5);
  EXPECT_GT(cosine(embed({60, 388, 250, 890})), cosine(embed({222, 405, 345, 858})) + 0.2);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Trained, testing::Values(false));
INSTANTIATE_TEST_SUITE_P(Gpu, Trained, testing::Values(true));

constexpr Size kLorryPlate{440, 220};

/// Rearranges a one-row plate as a Chinese lorry's: on 440 by 220 mm, the first two characters are
/// 60 high and lie above the others, which are 110 high. Returns RGB pixels on grey.
std::vector<std::uint8_t> in_two_rows(const Picture& picture, const Detection& plate) {
  const ImagePort port =
      image_port({DataType::kUint8, {1, kLorryPlate.height, kLorryPlate.width, 3}});
  std::vector<std::uint8_t> pixels(element_count(port.type.shape), 128);
  const auto paste = [&](double from, double to, const Rect& area) {
    Region region = crop_regions(picture, {.box = plate.box, .keypoints = plate.keypoints},
                                 {{1, 1}, Fit::kStretch, 0, true})
                        .at(0);
    const double across = (to - from) / (area.right - area.left);
    const double down = 1.0 / (area.bottom - area.top);
    region.to_upright =
        compose(region.to_upright,
                {{{across, 0, from - across * area.left}, {0, down, -down * area.top}, {0, 0, 1}}});
    region.shown = area;
    Tensor part(port.type);
    sample(region, port, {.pad = 0}, part);
    std::ranges::transform(
        part.values<std::uint8_t>(), pixels, pixels.begin(),
        [](std::uint8_t over, std::uint8_t under) { return over > 0 ? over : under; });
  };
  paste(0, 0.27, {120, 0, 320, 88});
  paste(0.33, 1, {0, 88, 440, 220});
  return pixels;
}

class TrainedOnHost : public Trained {};

TEST_P(TrainedOnHost, APlateOfTwoRowsIsReadRowByRow) {
  const Frame original = photo("slanted_plate.jpg");
  const Detection car{{1400, 300, 1920, 1000}};
  const std::vector<std::uint8_t> pixels =
      in_two_rows(original.picture, infer_object(open_plates(), original, car).at(0).objects.at(0));
  const std::uint8_t* rgb = pixels.data();
  const int pitch = 3 * kLorryPlate.width;
  const Frame frame{{.components = {{{rgb, pitch, 3}, {rgb + 1, pitch, 3}, {rgb + 2, pitch, 3}}},
                     .size = kLorryPlate,
                     .to_rgb = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}}}};
  const Detection plate{.box = {0, 0, 440, 220},
                        .keypoints = {{0, 0}, {440, 0}, {440, 220}, {0, 220}}};

  const BuiltModel reader = open_ppocr();
  std::vector<InferenceResult> rows = infer_object(reader, frame, plate, true);
  EXPECT_EQ(plate_number(rows.at(0).attribute), "苏E");
  reader.traits.task.merge(rows.at(0), rows.at(1));
  EXPECT_EQ(plate_number(rows[0].attribute), "苏ED51712");
  EXPECT_NE(plate_number(infer_object(reader, frame, plate).at(0).attribute), "苏ED51712");
}

INSTANTIATE_TEST_SUITE_P(Cpu, TrainedOnHost, testing::Values(false));

}  // namespace
}  // namespace framejet
