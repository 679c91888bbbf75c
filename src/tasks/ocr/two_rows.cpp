#include "tasks/ocr/two_rows.hpp"

#include <algorithm>

#include "tasks/labels/labels.hpp"

namespace framejet {
namespace {

/// The upper row is the shorter. The rows overlap, so that inexact corners cut no character.
constexpr Strip kPlateRows[] = {{0, 5.0 / 12}, {1.0 / 3, 1}};

std::vector<unsigned char> classes_with_two_rows(const StageConfig& stage, const ModelTraits& model,
                                                 const ModelTraits& parent) {
  if (!stage.two_row_classes.empty()) {
    return wanted_classes(parent.labels, stage.two_row_classes);
  }
  std::vector<unsigned char> flags(parent.labels.size(), stage.two_rows.value_or(false) ? 1 : 0);
  // CTC reads only one row, and these plate detectors give plates of two rows the class 1.
  if (!stage.two_rows && model.format == "ctc" && parent.format == "yolov5-landmarks" &&
      flags.size() == 2) {
    flags[1] = 1;
  }
  return flags;
}

float count_characters(const std::optional<std::string>& text) {
  const auto starts_one = [](char byte) { return (byte & 0xC0) != 0x80; };
  return text ? static_cast<float>(std::ranges::count_if(*text, starts_one)) : 0;
}

}  // namespace

RegionFinder find_text_rows(const StageConfig& stage, const ModelTraits& model,
                            const ModelTraits* parent) {
  return [by_class = parent != nullptr ? classes_with_two_rows(stage, model, *parent)
                                       : std::vector<unsigned char>(),
          by_default = stage.two_rows.value_or(false), framing = default_framing(stage, model),
          one_region = find_one_region(stage, model, parent)](const Picture& picture,
                                                              const Object& object) {
    const bool is_listed = object.class_id >= 0 && object.class_id < std::ssize(by_class);
    const bool has_two_rows = is_listed ? by_class[object.class_id] != 0 : by_default;
    return has_two_rows ? crop_regions(picture, object, framing, kPlateRows)
                        : one_region(picture, object);
  };
}

void join_rows(InferenceResult& upper, const InferenceResult& lower) {
  Attribute& joined = upper.attribute;
  const Attribute& next = lower.attribute;
  const float above = count_characters(joined.text);
  const float below = count_characters(next.text);
  if (above > 0 && below > 0) {
    joined.text = joined.text.value_or("") + next.text.value_or("");
    joined.score =
        (joined.score.value_or(0) * above + next.score.value_or(0) * below) / (above + below);
  } else if (below > 0) {
    joined = next;
  }
}

}  // namespace framejet
