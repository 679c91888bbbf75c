#include "tasks/format_table.hpp"

namespace framejet {
namespace {

constexpr Format kFormats[] = {
    {"yolov5", "one output of 1 x anchors x (5 + classes), with box, objectness and class scores",
     read_yolov5},
    {"yolov8", "one output of 1 x (4 + classes) x anchors", read_yolov8},
    {"yolox",
     "one output of 1 x (cells at strides 8, 16 and 32) x (5 + classes), with box, objectness and "
     "class scores",
     read_yolox},
    {"yolo-end2end",
     "one output of 1 x boxes x 6, with the corners, score and class of final boxes", read_end2end},
    {"yolov8-pose", "one output of 1 x (4 + classes + 3 x keypoints) x anchors", read_yolov8_pose},
    {"yolov5-landmarks", "one output of 1 x anchors x (5 + 2 x keypoints + classes)",
     read_landmarks},
    {"detr",
     "logits, before any softmax or sigmoid, of 1 x queries x classes and boxes of 1 x queries x 4",
     read_detr, feed_detr},
    {"rtdetr",
     "labels and scores of 1 x boxes, and final boxes of 1 x boxes x 4; or one output of 1 x "
     "queries x 6 or (4 + classes)",
     read_rtdetr, feed_rtdetr},
    {"classify", "one output of 1 x classes", read_classify},
    {"heatmap-pose",
     "one output of 1 x keypoints x height x width, in the shape of its input, and no depth map",
     read_heatmaps},
    {"ctc", "one output of 1 x steps x (characters + blank)", read_ctc},
    {"slots", "one output of 1 x slots x characters", read_slots},
    {"embedding", "one output of 1 x values", read_embedding},
    {"raw", "anything", read_raw},
};

}  // namespace

std::string_view FormatEvidence::metadata(const std::string& key) const {
  const auto found = model.metadata.find(key);
  return found == model.metadata.end() ? std::string_view() : found->second;
}

std::span<const Format> all_formats() { return kFormats; }

}  // namespace framejet
