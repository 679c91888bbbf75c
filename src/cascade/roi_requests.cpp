#include "cascade/roi_requests.hpp"

#include <algorithm>

#include "analytics/zones.hpp"

namespace framejet {

bool is_wanted(const StageNode& node, const Roi& subject, Size frame) {
  const ObjectFilter& where = node.config.where;
  const Object& object = subject.object;
  const float shorter = std::min(object.box.width(), object.box.height());
  const float longer = std::max(object.box.width(), object.box.height());
  const bool has_class =
      where.classes.empty() || (object.class_id >= 0 && object.class_id < std::ssize(node.takes) &&
                                node.takes[object.class_id] != 0);
  return subject.is_visible && !subject.is_dropped && has_class &&
         object.score >= where.min_score && shorter >= where.min_size &&
         longer <= where.max_size.value_or(longer) &&
         (where.zone.empty() || contains(where.zone, anchor_of(object.box, where.anchor, frame)));
}

std::vector<Region> regions_of(const StageNode& node, const Job& job, const Roi& subject) {
  Framing framing = node.framing;
  const Object& object = subject.object;
  if (node.input == nullptr && !framing.two_rows) {
    return {fit_picture(job.frame.picture, framing.input, framing.fit)};
  }
  if (object.class_id >= 0 && object.class_id < std::ssize(node.has_two_rows)) {
    framing.two_rows = node.has_two_rows[object.class_id] != 0;
  }
  return crop_regions(job.frame.picture, object.box, object.keypoints, framing);
}

void add_looks(const StageNode& node, Job& job, Roi& subject) {
  for (const Region& region : regions_of(node, job, subject)) {
    const InferenceRequest question =
        job.crop ? InferenceRequest{job.crop->redirect(region), job.crop->frame.ready}
                 : InferenceRequest{region, job.frame.ready};
    job.part(node).looks.push_back({&subject, region, question});
  }
}

std::vector<RoiResult> take_findings(StagePart& part) {
  std::vector<RoiResult> findings;
  findings.reserve(part.looks.size());
  for (RoiRequest& look : part.looks) {
    Attribute attribute = to_picture(look.region, std::move(look.answer.attribute));
    if (!findings.empty() && findings.back().subject == look.subject) {
      findings.back().attribute = join_rows(findings.back().attribute, attribute);
    } else {
      findings.push_back({look.subject, to_picture(look.region, std::move(look.answer.objects)),
                          std::move(attribute)});
    }
  }
  return findings;
}

}  // namespace framejet
