#include "config/input_keys.hpp"

#include "base/picture.hpp"
#include "config/detector_keys.hpp"
#include "config/fields.hpp"

namespace framejet {
namespace {

constexpr KeyRange kPictureSide{1, kMaxPictureSide};
constexpr KeyRange kBoxSide{0, kMaxPictureSide};

// `preprocess`

constexpr std::string_view kColorKeyWords[] = {"rgb", "bgr"};
constexpr std::string_view kFitKeyWords[] = {"letterbox", "top-left", "stretch", "center-crop",
                                             "full-height"};

std::array<float, 3> read_channels(const YamlNode& node) {
  const std::vector<YamlNode> items = node.list();
  if (items.size() != 1 && items.size() != 3) {
    throw ConfigError("expected one number or three, not {}", items.size());
  }
  const auto at = [&](std::size_t i) {
    return static_cast<float>(items[i % items.size()].number());
  };
  return {at(0), at(1), at(2)};
}

constexpr Key<PreprocessOptions> kPreprocessRows[] = {
    {"color", as::choice<kColorKeyWords, &PreprocessOptions::color>(),
     "The order of the channels."},
    {"fit", as::choice<kFitKeyWords, &PreprocessOptions::fit>(),
     "How the picture is placed. `letterbox` centres it; `full-height` starts at the left, and "
     "squeezes it only if it is too wide."},
    {"size",
     as::parsed<read_sides, &PreprocessOptions::size>({"sides"}),
     "The input size, for a model that leaves its height and width open.",
     {.range = kPictureSide}},
    {"pad",
     as::number<&PreprocessOptions::pad>,
     "The grey around the picture, as a pixel value.",
     {.range = {{0, 255}}}},
    {"scale", as::number<&PreprocessOptions::scale>, "Multiplies each pixel value."},
    {"mean", as::parsed<read_channels, &PreprocessOptions::mean>({"channels"}),
     "Subtracted after scaling."},
    {"std", as::parsed<read_channels, &PreprocessOptions::std>({"channels"}),
     "Divides the result."},
};

void check_preprocess(const PreprocessOptions& preprocess) {
  if (preprocess.size) {
    check_range("the width", preprocess.size->width, kPictureSide);
    check_range("the height", preprocess.size->height, kPictureSide);
  }
  if (preprocess.scale == 0.0F || (preprocess.std && std::ranges::count(*preprocess.std, 0) > 0)) {
    throw ConfigError("neither scale nor std can be 0");
  }
}

// `where`

void read_where_zone(const YamlNode& node, ObjectFilter& where) {
  const bool is_name = node.kind == YamlNode::Kind::kText;
  where.zone_of_rule = is_name ? node.text() : "";
  where.zone = is_name ? std::vector<Position>() : read_points(node);
}

constexpr Key<ObjectFilter> kWhereRows[] = {
    {"classes",
     as::names<&ObjectFilter::classes>,
     "The parent's labels or numbers.",
     {.fallback = "all"}},
    {"min_score",
     as::number<&ObjectFilter::min_score>,
     "The object's minimum score.",
     {.range = {{0, 1}}}},
    {"min_size",
     as::number<&ObjectFilter::min_size>,
     "The minimum of its box's shorter side, in pixels.",
     {.range = kBoxSide}},
    {"max_size",
     as::number<&ObjectFilter::max_size>,
     "The maximum of its box's longer side, in pixels.",
     {.range = kBoxSide}},
    {"zone", {{"polygon_or_name"}, read_where_zone}, "The area that the object must be in."},
    {"anchor", as::choice<kAnchorWords, &ObjectFilter::anchor>(),
     "The point of its box that `zone` tests."},
};

void check_where(const ObjectFilter& where) {
  check_range("max_size", where.max_size.value_or(kBoxSide.max), {where.min_size, kBoxSide.max});
  kRuleKeys.check({.zone = where.zone});
}

// `start`

Box read_box(const YamlNode& node) {
  const std::vector<YamlNode> items = node.list();
  if (items.size() != 4) {
    throw ConfigError("expected a box of four numbers, [x1, y1, x2, y2], not of {}", items.size());
  }
  const auto at = [&](int i) { return static_cast<float>(items[i].number()); };
  return {at(0), at(1), at(2), at(3)};
}

constexpr Key<TargetConfig> kTargetRows[] = {
    {"box", as::parsed<read_box, &TargetConfig::box>({"box"}),
     "In pixels of the upright frame, to which it is clipped. A box wholly outside is an error."},
    {"class", as::text<&TargetConfig::label>,
     "In place of a box: the best object of this class, in the first frame where another stage "
     "detects one. The target takes its label."},
    {"at",
     as::duration<&TargetConfig::at_seconds>,
     "The time from which the target may start.",
     {.range = {{0}}}},
    {"source",
     as::text<&TargetConfig::source>,
     "The source that the target is in.",
     {.fallback = "each"}},
};

void check_target_box(const TargetConfig& target) {
  const Box box = target.box.value_or(Box{0, 0, 1, 1});
  if (!(box.width() > 0 && box.height() > 0 && std::isfinite(box.width() * box.height()))) {
    throw ConfigError(
        "a target's box is x1, y1, x2, y2, with x2 > x1 and y2 > y1; not {}, {}, {}, {}", box.x1,
        box.y1, box.x2, box.y2);
  }
}

}  // namespace

constexpr KeyTable<PreprocessOptions> kPreprocessKeys{kPreprocessRows, check_preprocess};
constexpr KeyTable<ObjectFilter> kWhereKeys{kWhereRows, check_where};
constexpr KeyTable<TargetConfig> kTargetKeys{kTargetRows, check_target_box};

void read_targets(const YamlNode& node, StageConfig& stage) {
  const std::vector<YamlNode> items = node.list();
  const bool is_one_box = !items.empty() && items[0].kind == YamlNode::Kind::kText;
  stage.start.clear();
  for (const YamlNode& item : is_one_box ? std::vector{node} : items) {
    const bool is_mapping = item.kind == YamlNode::Kind::kMapping;
    kTargetKeys.read(is_mapping ? item : mapping_of("box", item), stage.start.emplace_back());
  }
}

}  // namespace framejet
