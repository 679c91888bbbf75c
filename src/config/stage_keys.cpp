#include "config/stage_keys.hpp"

#include "base/text/choices.hpp"
#include "base/text/strings.hpp"
#include "config/rule_keys.hpp"
#include "config/setting_keys.hpp"

namespace framejet {
namespace {

std::array<float, 3> read_channels(const YamlNode& in) {
  const std::vector<YamlNode> items = in.list();
  if (items.size() != 1 && items.size() != 3) {
    throw ConfigError("expected one number or three, not {}", items.size());
  }
  std::array<float, 3> channels{};
  for (std::size_t i = 0; i < channels.size(); ++i) {
    channels[i] = static_cast<float>(items[i % items.size()].number());
  }
  return channels;
}

Size read_size(const YamlNode& in) {
  Shape sides;
  for (const YamlNode& item : in.list()) {
    std::ranges::copy(parse_shape(item.text()), std::back_inserter(sides));
  }
  if (sides.empty() || sides.size() > 2) {
    throw ConfigError("expected one side, or [width, height]");
  }
  return {static_cast<int>(sides.front()), static_cast<int>(sides.back())};
}

constexpr std::string_view kColorKeyWords[] = {"rgb", "bgr"};
constexpr std::string_view kFitKeyWords[] = {"letterbox", "top-left", "stretch", "center-crop",
                                             "full-height"};

constexpr SettingKey<PreprocessOptions> kPreprocessKeys[] = {
    {"color",
     [](auto& in, auto& out) {
       out.color = choose<ColorOrder>("order", in.text(), kColorKeyWords);
     }},
    {"fit", [](auto& in, auto& out) { out.fit = choose<Fit>("fit", in.text(), kFitKeyWords); }},
    {"size", [](auto& in, auto& out) { out.size = read_size(in); }},
    {"pad", [](auto& in, auto& out) { out.pad = in.number(); }},
    {"scale", [](auto& in, auto& out) { out.scale = in.number(); }},
    {"mean", [](auto& in, auto& out) { out.mean = read_channels(in); }},
    {"std", [](auto& in, auto& out) { out.std = read_channels(in); }},
};

void read_shapes(const YamlNode& in, StageConfig& stage) {
  for (const YamlNode& input : in.mapping()) {
    set_shape(stage.engine, input.key, input.text());
  }
}

/// A mapping from pattern to precision, in the file's order.
void read_layer_precisions(const YamlNode& in, StageConfig& stage) {
  for (const YamlNode& layers : in.mapping()) {
    stage.engine.layer_precisions.push_back({layers.key, parse_precision(layers.text())});
  }
}

void read_where_zone(const YamlNode& in, ObjectFilter& where) {
  const bool is_name = in.kind == YamlNode::Kind::kText;
  where.zone_of_rule = is_name ? in.text() : "";
  where.zone = is_name ? std::vector<Position>() : read_positions(in);
}

constexpr SettingKey<ObjectFilter> kWhereKeys[] = {
    {"classes", [](auto& in, auto& out) { out.classes = in.texts(); }},
    {"min_score", [](auto& in, auto& out) { out.min_score = in.number(); }},
    {"min_size", [](auto& in, auto& out) { out.min_size = in.number(); }},
    {"max_size", [](auto& in, auto& out) { out.max_size = in.number(); }},
    {"zone", read_where_zone},
    {"anchor", [](auto& in, auto& out) { out.anchor = read_anchor(in); }},
};

void read_two_rows(const YamlNode& in, StageConfig& stage) {
  const bool is_list = in.kind == YamlNode::Kind::kList;
  stage.two_row_classes = is_list ? in.texts() : std::vector<std::string>();
  stage.two_rows = !is_list && in.flag();
}

/// A plain number counts frames.
Period read_period(const YamlNode& in) {
  const bool has_unit = in.text().find_first_not_of("0123456789+-.") != std::string::npos;
  return has_unit ? Period{.seconds = in.seconds()} : Period{.frames = in.whole_number()};
}

Box read_box(const YamlNode& in) {
  const std::vector<YamlNode> items = in.list();
  if (items.size() != 4) {
    throw ConfigError("expected a box of four numbers, [x1, y1, x2, y2], not of {}", items.size());
  }
  const auto at = [&](int i) { return static_cast<float>(items[i].number()); };
  return {at(0), at(1), at(2), at(3)};
}

constexpr SettingKey<TargetConfig> kTargetKeys[] = {
    {"box", [](auto& in, auto& out) { out.box = read_box(in); }},
    {"class", [](auto& in, auto& out) { out.label = in.text(); }},
    {"at", [](auto& in, auto& out) { out.at_seconds = in.seconds(); }},
    {"source", [](auto& in, auto& out) { out.source = in.text(); }},
};

/// One box or target, or a list of them.
std::vector<TargetConfig> read_targets(const YamlNode& in) {
  const std::vector<YamlNode> items = in.list();
  const bool is_one_box = !items.empty() && items[0].kind == YamlNode::Kind::kText;
  std::vector<TargetConfig> targets;
  for (const YamlNode& item : is_one_box ? std::vector{in} : items) {
    if (item.kind == YamlNode::Kind::kMapping) {
      read_keys(item, kTargetKeys, targets.emplace_back());
    } else {
      targets.push_back({.box = read_box(item)});
    }
  }
  return targets;
}

constexpr std::string_view kUsualCropPath = "crops/{source}/{stage}-{track}.jpg";

constexpr SettingKey<StageConfig> kStageKeys[] = {
    {"name", [](auto& in, auto& out) { out.name = in.text(); }},
    {"model", [](auto& in, auto& out) { out.model = in.text(); }},
    {"format", [](auto& in, auto& out) { out.format = in.text(); }},
    {"labels", [](auto& in, auto& out) { out.labels = in.text(); }},
    {"classes", [](auto& in, auto& out) { out.classes = in.texts(); }},
    {"score", [](auto& in, auto& out) { out.score = in.number(); }},
    {"iou", [](auto& in, auto& out) { out.iou = in.number(); }},
    {"max_objects", [](auto& in, auto& out) { out.max_objects = in.whole_number(); }},
    {"track", [](auto& in, auto& out) { out.track = in.flag(); }},
    {"preprocess", [](auto& in, auto& out) { read_keys(in, kPreprocessKeys, out.preprocess); }},
    {"sources", [](auto& in, auto& out) { out.sources = in.texts(); }},
    {"device", [](auto& in, auto& out) { out.engine.device = parse_device(in.text()); }},
    {"precision", [](auto& in, auto& out) { out.engine.precision = parse_precision(in.text()); }},
    {"batch", [](auto& in, auto& out) { out.engine.batch = in.whole_number(); }},
    {"tune", [](auto& in, auto& out) { out.engine.tuning = parse_tuning(in.text()); }},
    {"libraries",
     [](auto& in, auto& out) { out.engine.libraries = parse_libraries(join(in.texts(), ",")); }},
    {"shape", read_shapes},
    {"layer_precision", read_layer_precisions},
    {"plugins", [](auto& in, auto& out) { out.engine.plugins = in.texts(); }},
    {"max_memory",
     [](auto& in, auto& out) { out.engine.max_memory_bytes = parse_byte_size(in.text()); }},
    {"calibration", [](auto& in, auto& out) { out.engine.calibration = in.text(); }},
    {"input", [](auto& in, auto& out) { out.input = in.text(); }},
    {"where", [](auto& in, auto& out) { read_keys(in, kWhereKeys, out.where); }},
    {"margin", [](auto& in, auto& out) { out.margin = in.number(); }},
    {"straighten", [](auto& in, auto& out) { out.straighten = in.flag(); }},
    {"two_rows", read_two_rows},
    {"attach", [](auto& in, auto& out) { out.attach = in.text(); }},
    {"every", [](auto& in, auto& out) { out.every = read_period(in); }},
    {"until", [](auto& in, auto& out) { out.until = in.number(); }},
    {"vote", [](auto& in, auto& out) { out.vote = in.flag(); }},
    {"async", [](auto& in, auto& out) { out.async = in.flag(); }},
    {"report", [](auto& in, auto& out) { out.report = in.flag(); }},
    {"interval", [](auto& in, auto& out) { out.interval = in.whole_number(); }},
    {"best_crop", [](auto& in, auto& out) { out.best_crop = in.text_or_flag(kUsualCropPath); }},
    {"end_events", [](auto& in, auto& out) { out.end_events = in.flag(); }},
    {"start", [](auto& in, auto& out) { out.start = read_targets(in); }},
};

}  // namespace

void read_stage(const YamlNode& mapping, StageConfig& stage) {
  read_keys(mapping, kStageKeys, stage);
}

}  // namespace framejet
