#include "base/text/strings.hpp"
#include "config/detector_keys.hpp"
#include "config/fields.hpp"
#include "config/input_keys.hpp"
#include "tasks/labels/labels.hpp"
#include "tasks/task_table.hpp"

namespace framejet {
namespace {

constexpr KeyRange kFraction{0, 1};
constexpr KeyRange kFramePeriod{1, 1'000'000};

constexpr Field<StageConfig> track_field() {
  Field<StageConfig> field =
      as::nested<kTrackerKeys, &StageConfig::tracker>({"boolean_or_mapping", FlagForm::kSwitch});
  field.read = read_track;
  field.is_given = as::boolean<&StageConfig::track>.is_given;
  field.describe = [](KeyInfo& info) {
    info.keys = kTrackerKeys.describe();
    info.default_value = "false";
  };
  return field;
}

constexpr std::string_view kBoxFormatWords[] = {"xyxy", "yxyx", "cxcywh", "xywh"};

void list_formats(KeyInfo& info) {
  for (const Format& format : all_formats()) {
    info.choices.push_back(format.name);
  }
}

/// A list, or one text with commas between the phrases.
std::vector<std::string> read_phrases(const YamlNode& node) {
  std::vector<std::string> phrases;
  if (node.kind == YamlNode::Kind::kText) {
    std::ranges::transform(split(node.value, ','), std::back_inserter(phrases),
                           [](std::string_view phrase) { return std::string(phrase); });
  } else {
    phrases = node.texts();
  }
  for (std::string& phrase : phrases) {
    phrase = std::string(without_outer_space(phrase));
  }
  if (phrases.empty()) {
    throw ConfigError("give one phrase or more, as in 'a white van,a hard hat'");
  }
  return phrases;
}

void read_device(const YamlNode& node, StageConfig& stage) {
  stage.engine.device = parse_device(node.text());
}

void read_libraries(const YamlNode& node, StageConfig& stage) {
  stage.engine.libraries = parse_libraries(join(node.texts(), ","));
}

void read_shapes(const YamlNode& node, StageConfig& stage) {
  for (const YamlNode& input : node.mapping()) {
    set_shape(stage.engine, input.key, input.text());
  }
}

void read_layer_precisions(const YamlNode& node, StageConfig& stage) {
  for (const YamlNode& layers : node.mapping()) {
    stage.engine.layer_precisions.push_back({layers.key, parse_precision(layers.text())});
  }
}

void read_two_rows(const YamlNode& node, StageConfig& stage) {
  const bool is_list = node.kind == YamlNode::Kind::kList;
  stage.two_row_classes = is_list ? node.texts() : std::vector<std::string>();
  stage.two_rows = !is_list && node.boolean();
}

Period read_period(const YamlNode& node) {
  const bool has_unit = node.text().find_first_not_of("0123456789+-.") != std::string::npos;
  return has_unit ? Period{.seconds = node.seconds()} : Period{.frames = node.integer()};
}

std::string read_best_crop(const YamlNode& node) {
  return node.text_or_boolean("crops/{source}/{stage}-{track}.jpg");
}

constexpr auto kEngine = &StageConfig::engine;

constexpr Key<StageConfig> kStageRows[] = {
    {"name", as::text<&StageConfig::name>, "The stage's name, which must be unique."},
    {"model",
     as::path<&StageConfig::model>,
     "An ONNX or .fje file, hf://owner/repo/file or an https:// URL.",
     {.fallback = "DETR, or OWL-ViT with `find`", .flag = "-m,--model MODEL"}},
    {"format",
     as::parsed<&YamlNode::text, &StageConfig::format>({"choice"}).described_by(list_formats),
     "How to read the model's outputs, and its default preprocessing.",
     {.fallback = "from the model", .flag = "--format NAME"}},
    {"labels",
     as::path<&StageConfig::labels>,
     "A file with one class name on each line.",
     {.fallback = "from the model", .flag = "--labels FILE"}},
    {"classes",
     as::names<&StageConfig::classes>,
     "The labels or numbers to keep, as in person,car.",
     {.fallback = "all", .flag = "--classes LIST"}},
    {"score",
     as::parsed<&YamlNode::number, &StageConfig::score>({"scores"})
         .read_by(read_score)
         .described_by(nullptr),
     "The minimum score to report. It may go by class, as in `{person: 0.5, default: 0.3}`.",
     {.range = kFraction, .fallback = "0.25 for most formats", .flag = "--score X"}},
    {"iou",
     as::number<&StageConfig::iou>.described_by(nullptr),
     "The overlap at which NMS drops the weaker box.",
     {.range = kFraction, .fallback = "0.45 for most formats", .flag = "--iou X"}},
    {"agnostic_nms",
     as::boolean<&StageConfig::agnostic_nms>,
     "NMS works across classes, so that one object does not come as both car and truck.",
     {.fallback = "from the format", .flag = "--agnostic-nms"}},
    {"tiles",
     as::nested<kTilesKeys, &StageConfig::tiles>({"boolean_or_mapping", FlagForm::kSwitch})
         .read_by(read_tiles),
     "A detector also runs on tiles of the frame, and so finds small objects.",
     {.fallback = "`false`", .flag = "--tiles"}},
    {"ignore",
     as::nested<kIgnoreKeys, &StageConfig::ignore>({"polygons"}).read_by(read_ignored_zones),
     "Areas in which a detector's objects are dropped.",
     {.keyword = "ignore"}},
    {"cluster", as::nested<kClusterKeys, &StageConfig::cluster>(),
     "How a detector's overlapping boxes become objects, in place of NMS."},
    {"box_format",
     as::choice<kBoxFormatWords, &StageConfig::box_format>(),
     "What a box's four values are, for the formats `boxes-scores` and `final-boxes`.",
     {.fallback = "from the model", .flag = "--box-format NAME"}},
    {"max_objects",
     as::integer<&StageConfig::max_objects>,
     "The most objects in a frame or crop. NMS keeps 4,096 at most.",
     {.range = {{1, 10'000}}}},
    {"pixel_threshold",
     as::number<&StageConfig::pixel_threshold>,
     "The probability above which a pixel is text, or has a one-channel model's class.",
     {.range = kFraction, .fallback = "0.3 for `db-text`, 0.5 for `semantic`"}},
    {"unclip",
     as::number<&StageConfig::unclip>,
     "For `db-text`: how far a box grows on each side, times its area over its perimeter.",
     {.range = {{0, 10}}}},
    {"track",
     track_field(),
     "Gives objects ids that last from frame to frame. They count from 1 in each source and stage.",
     {.flag = "--track"}},
    {"preprocess",
     as::nested<kPreprocessKeys, &StageConfig::preprocess>(),
     "How pixels become the model's input.",
     {.fallback = "from the format", .keyword = "preprocess"}},
    {"sources", as::names<&StageConfig::sources>, "The sources to run on.", {.fallback = "all"}},

    {"find",
     as::parsed<read_phrases, kEngine, &EngineOptions::find>({"phrases", FlagForm::kNames}),
     "Phrases for an open-vocabulary model to find, as in 'a white van,a hard hat'. Each becomes a "
     "label.",
     {.flag = "--find PHRASES", .is_engine_option = true}},
    {"device",
     {.type = {"device"}, .read = read_device, .describe = as::words<kDeviceWords>},
     "Where the model runs; a run spreads its sources over a list, as in cuda:0,cuda:1. `auto` "
     "says which it took and why, `cuda` never falls back, and `reference` is slow.",
     {.fallback = "`auto`", .flag = "--device DEVICE", .is_engine_option = true}},
    {"precision",
     as::choice<kPrecisionWords, kEngine, &EngineOptions::precision>(),
     "The network's number format. The CPU has only fp32 and int8, and int8 needs scales.",
     {.fallback = "`fp16` on a GPU", .flag = "--precision NAME", .is_engine_option = true}},
    {"calibration",
     as::path<kEngine, &EngineOptions::calibration>,
     "Runs in int8, with scales from `calibrate` or a TensorRT calibration cache.",
     {.flag = "--calibration FILE", .is_engine_option = true}},
    {"batch",
     as::integer<kEngine, &EngineOptions::batch>,
     "The maximum number of items in a batch.",
     {.range = {{1, kMaxBatch}}, .flag = "--batch N", .is_engine_option = true}},
    {"shape",
     {{"shapes", FlagForm::kPairs}, read_shapes},
     "Fixes an open input shape, such as 1x3x640x640, or a range, SMALLEST:USUAL:LARGEST.",
     {.flag = "--shape NAME=SHAPE", .is_engine_option = true}},
    {"tune",
     as::choice<kTuningWords, kEngine, &EngineOptions::tuning>(),
     "Chooses GPU kernels by rule, or times the likeliest, or four times as many, or tunes only "
     "where that pays.",
     {.fallback = "`auto`; `quick` for `build`, `bench` and `Engine`",
      .flag = "--tune LEVEL",
      .is_engine_option = true}},
    {"libraries",
     {.type = {"libraries"}, .read = read_libraries, .describe = as::words<kLibraryWords>},
     "NVIDIA's libraries whose kernels the tuner may choose.",
     {.fallback = "both with full tuning, otherwise none",
      .flag = "--libraries LIST",
      .is_engine_option = true}},
    {"layer_precision",
     {{"precisions", FlagForm::kPairs}, read_layer_precisions},
     "A precision for the layers that match a pattern with `*` and `?`. The last match counts.",
     {.flag = "--layer-precision PATTERN=NAME", .is_engine_option = true}},
    {"plugins",
     as::paths<kEngine, &EngineOptions::plugins>,
     "Shared libraries with custom operators. The option adds to the file's.",
     {.flag = "--plugin FILE", .keyword = "plugins", .is_engine_option = true}},
    {"max_memory",
     as::size<kEngine, &EngineOptions::max_memory_bytes>,
     "The limit on each model's GPU memory, as in 2GiB.",
     {.flag = "--max-memory SIZE", .is_engine_option = true}},

    {"input",
     as::text<&StageConfig::input>,
     "The parent stage, on whose objects this stage runs.",
     {.fallback = "whole frames"}},
    {"where", as::nested<kWhereKeys, &StageConfig::where>(),
     "Which of the parent's objects to run on."},
    {"margin",
     as::number<&StageConfig::margin>,
     "The share of a box's size that its crop adds on each side.",
     {.range = {{-0.4, 4}}, .fallback = "from the format"}},
    {"straighten",
     as::boolean<&StageConfig::straighten>,
     "Whether the crop follows the parent's corners, or its four keypoints.",
     {.fallback = "for corners always, and for keypoints if the stage reads text"}},
    {"two_rows",
     {{"boolean_or_names"}, read_two_rows},
     "Whether text is read as two rows, or the parent's classes for which it is.",
     {.fallback = "from the formats"}},
    {"attach", as::text<&StageConfig::attach>,
     "The stage whose objects adopt, as children, this stage's objects inside them."},
    {"every",
     as::parsed<read_period, &StageConfig::every>({"period"}),
     "How often the stage runs on each track.",
     {.range = kFramePeriod, .fallback = "each frame"}},
    {"until",
     as::number<&StageConfig::until>,
     "The stage stops for a track once its vote reaches this score.",
     {.range = kFraction}},
    {"vote", as::boolean<&StageConfig::vote>, "If false, a track keeps its latest text or class."},
    {"async", as::boolean<&StageConfig::async>,
     "Frames do not wait for the stage, whose results join the track later."},
    {"report", as::boolean<&StageConfig::report>,
     "If false, the stage's attribute is left out of the records."},
    {"interval",
     as::integer<&StageConfig::interval>,
     "A stage on whole frames runs on every Nth, and the tracker fills in.",
     {.range = kFramePeriod}},
    {"best_crop", as::parsed<read_best_crop, &StageConfig::best_crop>(as::kPathOrBoolean),
     "A .jpg or .png for each track's best picture. It may hold `{source}`, `{stage}`, `{track}`, "
     "`{frame}` and `{id}`. `true` is `crops/{source}/{stage}-{track}.jpg`."},
    {"end_events",
     as::boolean<&StageConfig::end_events>,
     "Whether the end of a track is an event.",
     {.fallback = "if the stage has children or `best_crop`"}},
    {"start",
     as::nested<kTargetKeys, &StageConfig::start>({"targets", FlagForm::kBoxes})
         .read_by(read_targets),
     "The targets that a single-object model follows.",
     {.flag = "--start X1,Y1,X2,Y2"}},
};

void check_stage_rest(const StageConfig& stage) {
  check_range("every", stage.every.frames, kFramePeriod);
  check_range("every", stage.every.seconds, {0, kFramePeriod.max});
  for (const auto& [name, score] : stage.class_scores) {
    check_range("score", score, kFraction);
  }
  check_values(stage.engine);
}

}  // namespace

constexpr KeyTable<StageConfig> kStageKeys{kStageRows, check_stage_rest};

}  // namespace framejet
