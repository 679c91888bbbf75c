// The COCO output: a list of detections in COCO's results format, which pycocotools' loadRes takes.

#include "sinks/datasets/coco_ids.hpp"
#include "sinks/datasets/written_stage.hpp"
#include "sinks/files/line_output.hpp"
#include "sinks/record_json.hpp"

namespace framejet {
namespace {

/// The object's own keypoints, or else those of a pose model that ran on it.
std::span<const Keypoint> any_keypoints_of(const Object& object) {
  for (const auto& [stage, attribute] : object.attributes) {
    if (object.keypoints.empty() && !attribute.keypoints.empty()) {
      return attribute.keypoints;
    }
  }
  return object.keypoints;
}

void append_coco_shape(const Object& object, JsonWriter& out) {
  out.real(R"(,"bbox":[)", object.box.x1, 2);
  out.real(",", object.box.y1, 2);
  out.real(",", object.box.width(), 2);
  out.real(",", object.box.height(), 2);
  out.raw("]");
  write_coco_segmentation(object, out);
  out.list(R"(,"keypoints":[)", any_keypoints_of(object), [&](const Keypoint& point) {
    out.real("", point.x, 2);
    out.real(",", point.y, 2);
    out.real(",", point.score, 4);
  });
}

/// Readers pass over these members, which the format does not define.
void append_coco_extras(const Object& object, JsonWriter& out) {
  out.string(R"(,"label":)", object.label);
  if (object.track) {
    out.integer(R"(,"track_id":)", *object.track);
  }
  append_ground_fields(object, out);
  append_attributes(object.attributes, out);
}

std::string to_coco_results(const FrameResult& frame, const Source& source, const StageNode& stage,
                            const CocoIds& ids) {
  const std::string image_id = ids.image(frame, source);
  JsonWriter out(256 * frame.objects.size());
  for_each_object_of(stage, frame.objects, [&](const Object& object) {
    const std::string category_id = ids.category(object.class_id);
    if (image_id.empty() || category_id.empty()) {
      return;
    }
    out.string(R"(,{"source":)", frame.source);
    if (!frame.file.empty()) {
      out.string(R"(,"file":)", frame.file);
    }
    out.integer(R"(,"frame":)", frame.frame);
    out.raw(R"(,"image_id":)" + image_id + R"(,"category_id":)" + category_id);
    out.real(R"(,"score":)", object.score, 5);
    append_coco_shape(object, out);
    append_coco_extras(object, out);
    out.raw("}\n");
  });
  return out.take();
}

}  // namespace

extern const LineLayout kCocoLayout{.kind = LineLayout::Kind::kJsonList,
                                    .origin_of = origin_of_json};

std::unique_ptr<Output> open_coco_results(OutputContext context) {
  const StageNode& stage = written_stage(context.spec, *context.tree);
  auto lines = [&stage, ids = CocoIds(context.spec, context.plan, stage.traits.labels)](
                   const FrameResult& frame, const Source& source) {
    return to_coco_results(frame, source, stage, ids);
  };
  return open_line_output(std::move(context), {.frame = std::move(lines)});
}

}  // namespace framejet
