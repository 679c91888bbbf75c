// The formats that give boxes.

#include <algorithm>
#include <sstream>

#include "framejet/error.hpp"
#include "vision/format_table.hpp"

namespace framejet {
namespace {

using boxes::Geometry;
using boxes::Head;
using boxes::Scoring;

constexpr int kCocoClasses = 80;
constexpr int kCocoNumbers = 91;

/// A float output of 1 x rows x columns.
struct OutputMatrix {
  int output = 0;
  int rows = 0;
  int columns = 0;
};

std::optional<OutputMatrix> matrix_at(const ModelDescription& model, int output) {
  const TensorType& type = model.outputs[output].type;
  const Shape& shape = type.shape;
  if (!is_float(type.element) || shape.size() != 3 || shape[0] != 1 || element_count(shape) == 0) {
    return std::nullopt;
  }
  return OutputMatrix{output, static_cast<int>(shape[1]), static_cast<int>(shape[2])};
}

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

/// Whether `rows` is `per_cell` for each cell of the grids of stride 8 to 32, or 8 to 64.
bool covers_grids(const FormatEvidence& evidence, int rows, int per_cell) {
  int cells = 0;
  for (const int stride : {8, 16, 32, 64}) {
    cells += boxes::cells_along(evidence.input.width, stride) *
             boxes::cells_along(evidence.input.height, stride);
    if (stride >= 32 && rows == cells * per_cell) {
      return true;
    }
  }
  return false;
}

/// A head whose rows are the matrix's, with the box first.
Head head_by_rows(const FormatEvidence& evidence, const OutputMatrix& matrix) {
  return {.box = {matrix.output, 0, matrix.columns, 1},
          .scores = {matrix.output, 4, matrix.columns, 1},
          .rows = matrix.rows,
          .width = evidence.input.width,
          .height = evidence.input.height};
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

int classes_of_final_boxes(const FormatEvidence& evidence) {
  return evidence.model_names > 0 ? evidence.model_names
                                  : std::max(evidence.names, kClassesIfUnknown);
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

/// Nothing in the shapes tells whether the last logit is a class or stands for nothing.
Scoring detr_scoring(const FormatEvidence& evidence, const OutputMatrix& logits) {
  if (evidence.model.outputs[logits.output].name == "labels") {  // RF-DETR.
    return Scoring::kSigmoid;
  }
  const bool by_config = evidence.model_names == 0 && evidence.config_names > 0;
  if (const int names = by_config ? evidence.config_names : evidence.names; names > 0) {
    return names < logits.columns ? Scoring::kSoftmax : Scoring::kSigmoid;
  }
  if (logits.columns == kCocoClasses || logits.columns == kCocoNumbers) {
    return Scoring::kSigmoid;
  }
  if (logits.columns == kCocoNumbers + 1) {
    return Scoring::kSoftmax;
  }
  throw ConfigError(
      "its {0} logits may be {0} classes under a sigmoid, or {1} and \"nothing\" under a softmax: "
      "give labels, whose count settles it",
      logits.columns, logits.columns - 1);
}

std::optional<Head> detr_head(const FormatEvidence& evidence) {
  const ModelDescription& model = evidence.model;
  if (model.outputs.size() != 2) {
    return std::nullopt;
  }
  std::optional<OutputMatrix> logits = matrix_at(model, 0);
  std::optional<OutputMatrix> box = matrix_at(model, 1);
  if (!logits || !box) {
    return std::nullopt;
  }
  const std::string& second = model.outputs[1].name;
  if (box->columns != 4 || second == "labels" || second.ends_with("logits")) {
    std::swap(logits, box);
  }
  if (box->columns != 4 || box->rows != logits->rows) {
    return std::nullopt;
  }
  Head head = head_by_rows(evidence, *box);
  head.geometry = Geometry::kFractions;
  head.scoring = detr_scoring(evidence, *logits);
  head.scores = {logits->output, 0, logits->columns, 1};
  head.classes = logits->columns - (head.scoring == Scoring::kSoftmax ? 1 : 0);
  return head;
}

/// Other detectors also give boxes and scores apart, but as corners and probabilities.
bool is_detr(const FormatEvidence& evidence, const Head& head) {
  const std::string& name = evidence.model.outputs[head.scores.output].name;
  return name == "labels" || name.ends_with("logits");
}

std::optional<boxes::LabelType> label_type_of(DataType element) {
  switch (element) {
    case DataType::kInt64:
      return boxes::LabelType::kInt64;
    case DataType::kInt32:
      return boxes::LabelType::kInt32;
    default:
      return is_float(element) ? std::optional(boxes::LabelType::kFloat32) : std::nullopt;
  }
}

std::optional<Head> rtdetr_head(const FormatEvidence& evidence) {
  const ModelDescription& model = evidence.model;
  const auto is_labels = [](const TensorInfo& output) {
    return !is_float(output.type.element) || output.name == "labels";
  };
  const auto labels = std::ranges::find_if(model.outputs, is_labels);
  if (model.outputs.size() != 3 || labels == model.outputs.end()) {
    return std::nullopt;
  }
  const int label_output = static_cast<int>(labels - model.outputs.begin());
  int box_output = (label_output + 1) % 3;
  int score_output = (label_output + 2) % 3;
  if (!matrix_at(model, box_output)) {
    std::swap(box_output, score_output);
  }
  const std::optional<OutputMatrix> box = matrix_at(model, box_output);
  const std::optional<boxes::LabelType> label_type = label_type_of(labels->type.element);
  const TensorInfo& scores = model.outputs[score_output];
  if (!box || box->columns != 4 || !label_type || labels->type.shape != Shape{1, box->rows} ||
      is_labels(scores) || scores.type.shape != labels->type.shape) {
    return std::nullopt;
  }
  Head head = head_by_rows(evidence, *box);
  head.geometry = model.inputs.size() > 1 ? Geometry::kCorners : Geometry::kAnyCorners;
  head.scoring = Scoring::kScoreAndLabel;
  head.scores = {score_output, 0, 1, 1};
  head.labels = {label_output, *label_type};
  head.classes = model.ranked_classes > 0 ? model.ranked_classes : classes_of_final_boxes(evidence);
  return head;
}

/// A head before its NMS may have the same shapes, but it ranks nothing and takes no size.
bool is_rtdetr(const FormatEvidence& evidence, const Head& head) {
  const ModelDescription& model = evidence.model;
  return model.ranked_classes > 0 || model.inputs.size() > 1 ||
         (model.outputs[head.labels.output].name == "labels" &&
          !covers_grids(evidence, head.rows, 1) && !covers_grids(evidence, head.rows, 3));
}

constexpr Preprocessing kMegvii{.color = ColorOrder::kBgr, .fit = Fit::kTopLeft};
constexpr Preprocessing kRtDetr{.fit = Fit::kStretch, .pad = 0, .scale = 1.0F / 255};

/// Of the family, only RT-DETR and its heirs count COCO's classes without the gaps.
Preprocessing detr_preprocessing(const FormatEvidence& evidence, const Head& head) {
  const bool is_rf_detr = evidence.model.outputs[head.scores.output].name == "labels";
  return head.scoring == Scoring::kSigmoid && head.classes == kCocoClasses && !is_rf_detr
             ? kRtDetr
             : kImageNet;
}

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

std::optional<Reading> read_detr(const FormatEvidence& evidence) {
  const std::optional<Head> head = detr_head(evidence);
  if (!head) {
    return std::nullopt;
  }
  return Reading{BoxRules{*head}, detr_preprocessing(evidence, *head), is_detr(evidence, *head),
                 /*has_companions=*/true};
}

std::optional<Reading> read_rtdetr(const FormatEvidence& evidence) {
  const std::optional<Head> head = rtdetr_head(evidence);
  if (!head) {
    return std::nullopt;
  }
  return Reading{BoxRules{*head}, kRtDetr, is_rtdetr(evidence, *head), /*has_companions=*/true};
}

// The whole input counts as picture, padding too, so boxes are fractions of all of it.
std::optional<Tensor> feed_detr(const TensorInfo& input, Size /*picture*/) {
  if (input.name != "pixel_mask") {
    return std::nullopt;
  }
  Tensor ones({DataType::kUint8, input.type.shape});
  std::ranges::fill(ones.values<std::uint8_t>(), 1);
  return ones;
}

// The network scales its boxes by this. With its own input's size rather than the frame's, they
// map back like any other's, whatever the fit and the rotation.
std::optional<Tensor> feed_rtdetr(const TensorInfo& input, Size picture) {
  if (input.type.shape != Shape{1, 2}) {
    return std::nullopt;
  }
  return Tensor::of<std::int64_t>({1, 2}, {picture.width, picture.height});
}

}  // namespace framejet
