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

void add_requests(const StageNode& node, Job& job, Roi& roi) {
  for (const Region& region : node.find_regions(job.frame.picture, roi.object)) {
    const InferenceRequest input =
        job.crop ? InferenceRequest{job.crop->redirect(region), job.crop->frame.ready}
                 : InferenceRequest{region, job.frame.ready};
    job.part(node).requests.push_back({&roi, region, input});
  }
}

std::vector<RoiResult> take_results(const StageNode& node, Job& job) {
  const Task& task = node.traits.task;
  std::vector<RoiRequest>& requests = job.part(node).requests;
  std::vector<RoiResult> results;
  results.reserve(requests.size());
  for (RoiRequest& request : requests) {
    task.to_frame(request.region, request.result);
    if (!results.empty() && results.back().roi == request.roi) {
      task.merge(results.back(), request.result);
    } else {
      results.push_back({std::move(request.result), request.roi});
    }
  }
  return results;
}

}  // namespace framejet
