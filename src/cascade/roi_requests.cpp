#include "cascade/roi_requests.hpp"

#include <algorithm>

#include "analytics/zones.hpp"

namespace framejet {

bool is_wanted(const StageNode& node, const Roi& roi, Size frame) {
  const ObjectFilter& where = node.config.where;
  const Object& object = roi.object;
  const float shorter = std::min(object.box.width(), object.box.height());
  const float longer = std::max(object.box.width(), object.box.height());
  const bool has_class =
      where.classes.empty() || (object.class_id >= 0 && object.class_id < std::ssize(node.takes) &&
                                node.takes[object.class_id] != 0);
  return roi.is_visible && !roi.is_dropped && has_class && object.score >= where.min_score &&
         shorter >= where.min_size && longer <= where.max_size.value_or(longer) &&
         (where.zone.empty() || contains(where.zone, anchor_of(object.box, where.anchor, frame)));
}

std::vector<Region> regions_of(const StageNode& node, const Job& job, const Roi& roi) {
  Framing framing = node.framing;
  const Object& object = roi.object;
  if (node.input == nullptr && !framing.two_rows) {
    return {fit_picture(job.frame.picture, framing.input, framing.fit)};
  }
  if (object.class_id >= 0 && object.class_id < std::ssize(node.has_two_rows)) {
    framing.two_rows = node.has_two_rows[object.class_id] != 0;
  }
  return crop_regions(job.frame.picture, object, framing);
}

void add_requests(const StageNode& node, Job& job, Roi& roi) {
  for (const Region& region : regions_of(node, job, roi)) {
    const InferenceRequest input =
        job.crop ? InferenceRequest{job.crop->redirect(region), job.crop->frame.ready}
                 : InferenceRequest{region, job.frame.ready};
    job.part(node).requests.push_back({&roi, region, input});
  }
}

std::vector<RoiResult> take_results(StagePart& part) {
  std::vector<RoiResult> results;
  results.reserve(part.requests.size());
  for (RoiRequest& request : part.requests) {
    Attribute attribute = to_picture(request.region, std::move(request.result.attribute));
    if (!results.empty() && results.back().roi == request.roi) {
      results.back().attribute = join_rows(results.back().attribute, attribute);
    } else {
      results.push_back({request.roi, to_picture(request.region, std::move(request.result.objects)),
                         std::move(attribute)});
    }
  }
  return results;
}

}  // namespace framejet
