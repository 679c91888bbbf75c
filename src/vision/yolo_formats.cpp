// The formats of the YOLO family, which give boxes on grids of anchors, or the best of those.

#include <algorithm>
#include <sstream>

#include "framejet/error.hpp"
#include "vision/box_heads.hpp"

namespace framejet {
namespace {

using boxes::Geometry;
using boxes::Head;
using boxes::Scoring;

/// Older YOLOv5 exports add their raw maps, of rank 5. Any other output, such as a segmentation
/// model's masks, means that the matrix holds more than boxes.
std::optional<OutputMatrix> only_matrix(const ModelDescription& model) {
  const auto counts = [](const TensorInfo& output) { return output.type.shape.size() != 5; };
  if (std::ranges::count_if(model.outputs, counts) != 1) {
    return std::nullopt;
  }
  const auto found = std::ranges::find_if(model.outputs, counts);
  return matrix_at(model, static_cast<int>(found - model.outputs.begin()));
}

boxes::Columns after(boxes::Columns columns, int values) {
  columns.first += values * columns.step;
  return columns;
}

bool states_pose(const FormatEvidence& evidence) {
  return evidence.metadata("task") == "pose" || !evidence.metadata("kpt_shape").empty();
}

/// Ultralytics' `kpt_shape`, such as "[17, 3]". The count is 0 if there is none.
boxes::Keypoints stated_keypoints(const FormatEvidence& evidence) {
  const std::string_view text = evidence.metadata("kpt_shape");
  if (text.empty()) {
    return {.values = 3};
  }
  std::string numbers(text);
  std::ranges::replace_if(
      numbers, [](char c) { return std::string_view("[](),").find(c) != std::string_view::npos; },
      ' ');
  boxes::Keypoints keypoints{};
  std::istringstream(numbers) >> keypoints.count >> keypoints.values;
  if (keypoints.count < 1 || keypoints.count > kMostKeypoints || keypoints.values < 2 ||
      keypoints.values > 3) {
    throw ModelError("'kpt_shape' in its metadata must be like [17, 3] or [4, 2], found {}", text);
  }
  return keypoints;
}

/// Keypoints, four corners at the least, would pass for further classes.
bool has_only_classes(const FormatEvidence& evidence, const Head& head) {
  constexpr int kFewestKeypointValues = 8;
  return evidence.names == head.classes || head.classes == kCocoClasses ||
         head.classes <= kFewestKeypointValues;
}

/// With one class and objectness, a row has six values, as a final box does.
bool may_be_final_boxes(const FormatEvidence& evidence, const Head& head) {
  return head.classes == 1 && (evidence.model_names != 1 || evidence.metadata("end2end") == "True");
}

std::optional<Head> yolov5_head(const FormatEvidence& evidence) {
  const std::optional<OutputMatrix> matrix = only_matrix(evidence.model);
  if (!matrix || matrix->columns < 6 || covers_grids(evidence, matrix->columns, 1)) {
    return std::nullopt;
  }
  Head head = head_by_rows(evidence, *matrix);
  head.geometry = Geometry::kCentreAndSize;
  head.scoring = Scoring::kObjectness;
  head.classes = matrix->columns - 5;
  head.has_duplicates = true;
  return head;
}

bool is_yolov5(const FormatEvidence& evidence, const Head& head) {
  return covers_grids(evidence, head.rows, 3) && has_only_classes(evidence, head) &&
         !may_be_final_boxes(evidence, head);
}

std::optional<Head> yolov8_head(const FormatEvidence& evidence) {
  const std::optional<OutputMatrix> matrix = only_matrix(evidence.model);
  if (!matrix || matrix->rows < 5) {
    return std::nullopt;
  }
  // Its grids may be unusual, but then not in the shape of another head, or of a text reader's.
  const bool is_something_else =
      matrix->rows > matrix->columns || evidence.model.probability_outputs.contains(matrix->output);
  if (is_something_else && !covers_grids(evidence, matrix->columns, 1)) {
    return std::nullopt;
  }
  const int anchors = matrix->columns;
  return Head{.geometry = Geometry::kCentreAndSize,
              .scoring = Scoring::kProbabilities,
              .box = {matrix->output, 0, 1, anchors},
              .scores = {matrix->output, 4 * anchors, 1, anchors},
              .rows = anchors,
              .classes = matrix->rows - 4,
              .width = evidence.input.width,
              .height = evidence.input.height,
              .has_duplicates = true};
}

/// What `yolov8_head` takes for classes ends with the keypoints.
std::optional<Head> yolov8_pose_head(const FormatEvidence& evidence) {
  std::optional<Head> head = yolov8_head(evidence);
  if (!head) {
    return std::nullopt;
  }
  boxes::Keypoints keypoints = stated_keypoints(evidence);
  const int values = head->classes;
  head->classes = keypoints.count > 0 ? values - keypoints.count * keypoints.values
                                      : std::max(evidence.names, 1);
  keypoints.count = (values - head->classes) / keypoints.values;
  keypoints.columns = after(head->scores, head->classes);
  head->keypoints = keypoints;
  const bool fits = head->classes > 0 && keypoints.count > 0 &&
                    head->classes + keypoints.count * keypoints.values == values;
  return fits ? head : std::nullopt;
}

bool is_yolov8(const FormatEvidence& evidence, const Head& head) {
  return head.classes == evidence.model_names || head.keypoints.count > 0 ||
         (covers_grids(evidence, head.rows, 1) && has_only_classes(evidence, head));
}

std::optional<Head> yolox_head(const FormatEvidence& evidence) {
  std::optional<Head> head = yolov5_head(evidence);
  if (!head || !covers_grids(evidence, head->rows, 1)) {
    return std::nullopt;
  }
  if (!evidence.model.ends_with_exp) {
    head->geometry = Geometry::kOffsetsFromCell;
  }
  return head;
}

bool is_yolox(const FormatEvidence& evidence, const Head& head) {
  return (evidence.model.ends_with_exp || !evidence.model.ends_with_product) &&
         !may_be_final_boxes(evidence, head);
}

std::optional<Head> end2end_head(const FormatEvidence& evidence) {
  const std::optional<OutputMatrix> matrix = only_matrix(evidence.model);
  const boxes::Keypoints keypoints = stated_keypoints(evidence);
  if (!matrix || matrix->columns != 6 + keypoints.count * keypoints.values) {
    return std::nullopt;
  }
  Head head = head_by_rows(evidence, *matrix);
  head.keypoints = {after(head.box, 6), keypoints.count, keypoints.values};
  head.geometry = Geometry::kCorners;
  head.scoring = Scoring::kScoreAndClass;
  head.classes = classes_of_final_boxes(evidence);
  return head;
}

bool is_end2end(const FormatEvidence& evidence, const Head& head) {
  const bool on_grids =
      covers_grids(evidence, head.rows, 1) || covers_grids(evidence, head.rows, 3);
  return evidence.metadata("end2end") == "True" || evidence.model_names > 1 ||
         (evidence.model_names == 1 && !on_grids);
}

constexpr Preprocessing kMegvii{.color = ColorOrder::kBgr, .fit = Fit::kTopLeft};

std::optional<Reading> reading_of(const FormatEvidence& evidence, const std::optional<Head>& head,
                                  bool (*is_certain)(const FormatEvidence&, const Head&),
                                  const Preprocessing& preprocessing) {
  if (!head) {
    return std::nullopt;
  }
  return Reading{BoxRules{*head}, preprocessing,
                 is_certain != nullptr && is_certain(evidence, *head)};
}

}  // namespace

std::optional<Reading> read_yolov5(const FormatEvidence& evidence) {
  return reading_of(evidence, states_pose(evidence) ? std::nullopt : yolov5_head(evidence),
                    is_yolov5, kUltralytics);
}

std::optional<Reading> read_yolov8(const FormatEvidence& evidence) {
  const std::optional<Head> head =
      states_pose(evidence) ? yolov8_pose_head(evidence) : yolov8_head(evidence);
  return reading_of(evidence, head, is_yolov8, kUltralytics);
}

std::optional<Reading> read_yolox(const FormatEvidence& evidence) {
  return reading_of(evidence, states_pose(evidence) ? std::nullopt : yolox_head(evidence), is_yolox,
                    kMegvii);
}

std::optional<Reading> read_end2end(const FormatEvidence& evidence) {
  return reading_of(evidence, end2end_head(evidence), is_end2end, kUltralytics);
}

// For an export that has lost its metadata. With it, `yolov8` does the same.
std::optional<Reading> read_yolov8_pose(const FormatEvidence& evidence) {
  return reading_of(evidence, yolov8_pose_head(evidence), nullptr, kUltralytics);
}

std::optional<Reading> read_landmarks(const FormatEvidence& evidence) {
  std::optional<Head> head = yolov5_head(evidence);
  if (!head) {
    return std::nullopt;
  }
  // The two known families: plates of one row and of two, with their corners; and faces.
  const int values = head->classes;
  std::vector<std::string> usual;
  if (values == 2 * 4 + 2) {
    usual = {"plate", "plate"};
  } else if (values == 2 * 5 + 1) {
    usual = {"face"};
  }
  const int classes = evidence.names > 0 ? evidence.names : static_cast<int>(usual.size());
  if (classes == 0 && evidence.is_named && values > 2) {
    throw ConfigError(
        "after its box and objectness a row has {} values: give labels, whose count tells the "
        "classes from the keypoints",
        values);
  }
  if (classes == 0 || classes >= values || (values - classes) % 2 != 0) {
    return std::nullopt;
  }
  head->classes = classes;
  head->keypoints = {after(head->box, 5), (values - classes) / 2, 2};
  head->values_before_classes = values - classes;
  head->ignores_class = true;
  Reading reading{BoxRules{*head}, kUltralytics};
  reading.preprocessing.pad = 0;
  reading.usual_names = std::move(usual);
  return reading;
}

}  // namespace framejet
