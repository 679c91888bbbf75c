#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tasks/formats.hpp"
#include "tasks/labels/label_file.hpp"

namespace framejet {

/// Final boxes do not tell how many classes there are, and neither does a user's decoder.
inline constexpr int kClassesIfUnknown = 4096;
inline constexpr int kMaxKeypoints = 1024;

inline constexpr Preprocessing kUltralytics{.scale = 1.0F / 255};
inline constexpr Preprocessing kImageNet{.fit = Fit::kStretch,
                                         .pad = 0,
                                         .scale = 1.0F / 255,
                                         .mean = {0.485F, 0.456F, 0.406F},
                                         .std = {0.229F, 0.224F, 0.225F}};

/// What is known of a model before its format is.
struct FormatEvidence {
  const ModelDescription& model;
  const StageConfig& stage;
  std::string_view labels_text;  ///< Of the stage's file, if it has one.
  const LabelFile& label_file;
  Size input;
  int model_names = 0;   ///< How many classes its metadata names.
  int names = 0;         ///< How many the user's labels name, or else the same.
  int config_names = 0;  ///< How many a config.json beside it names.
  /// The format is named and not searched for. So it may take a loose fit.
  bool is_named = false;

  /// Empty if the metadata has no such key.
  std::string_view metadata(const std::string& key) const;
};

/// A model as one format reads it. The stage's thresholds and class names come later.
struct FormatMatch {
  Decoding decoding;
  Preprocessing preprocessing;
  bool is_certain = false;  ///< The model can be nothing else.
  /// Whether Hugging Face's files beside the model count. A YOLO may just share a folder with them.
  bool uses_hf_settings = false;
  float margin = 0;
  std::vector<std::string> usual_names;  ///< For a model that names no classes.
  /// What the stage's settings lack for decoding, if anything. The model can still be fed.
  std::string refusal;
  /// Models of this format are trained with all kinds of preprocessing, and not by one convention.
  bool guesses_preprocessing = false;
};

struct Format {
  std::string_view name;
  std::string_view outputs;  ///< For messages.
  /// Empty unless the outputs can be this format's. In a search, they must also be likely to be,
  /// since the formats that fit are the user's advice.
  std::optional<FormatMatch> (*read)(const FormatEvidence& evidence);
  /// The value of a further input, if the format knows one like it.
  std::optional<Tensor> (*feed)(const TensorInfo& input, Size picture) = nullptr;
};

/// The last is `raw`.
std::span<const Format> all_formats();

// In yolo_formats.cpp:
std::optional<FormatMatch> read_yolov5(const FormatEvidence& evidence);
std::optional<FormatMatch> read_yolov8(const FormatEvidence& evidence);
std::optional<FormatMatch> read_yolox(const FormatEvidence& evidence);
std::optional<FormatMatch> read_end2end(const FormatEvidence& evidence);
std::optional<FormatMatch> read_yolov8_pose(const FormatEvidence& evidence);
std::optional<FormatMatch> read_landmarks(const FormatEvidence& evidence);

// In detr_formats.cpp:
std::optional<FormatMatch> read_detr(const FormatEvidence& evidence);
std::optional<FormatMatch> read_rtdetr(const FormatEvidence& evidence);
std::optional<Tensor> feed_detr(const TensorInfo& input, Size picture);
std::optional<Tensor> feed_rtdetr(const TensorInfo& input, Size picture);

// In attribute_formats.cpp:
std::optional<FormatMatch> read_classify(const FormatEvidence& evidence);
std::optional<FormatMatch> read_heatmaps(const FormatEvidence& evidence);
std::optional<FormatMatch> read_ctc(const FormatEvidence& evidence);
std::optional<FormatMatch> read_slots(const FormatEvidence& evidence);
std::optional<FormatMatch> read_embedding(const FormatEvidence& evidence);
std::optional<FormatMatch> read_raw(const FormatEvidence& evidence);

}  // namespace framejet
