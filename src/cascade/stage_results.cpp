#include "cascade/stage_results.hpp"

#include <algorithm>
#include <unordered_map>

#include "cascade/roi_requests.hpp"
#include "cascade/tracks/ownership.hpp"

namespace framejet {
namespace {

/// What `node` and its siblings ran on to find `subject`, which may since have got a host.
const Roi* origin_of(const Roi& subject, const StageNode& node) {
  const Roi* origin = subject.owner;
  while (origin->object.stage != node.config.input) {
    origin = origin->owner;
  }
  return origin;
}

void attach(const StageNode& node, Roi& subject, std::deque<Roi>& hosts) {
  const Roi* origin = subject.owner;
  float best = 0;
  for (Roi& host : hosts) {
    const bool can_hold = origin_of(host, node) == origin && !host.is_dropped &&
                          host.object.state != TargetState::kLost;
    if (const float claim = can_hold ? containment_of(host.object.box, subject.object.box) : 0;
        claim > best) {
      best = claim;
      subject.owner = &host;
    }
  }
}

/// By parent, for those that were searched in this frame.
using Searches = std::unordered_map<const Roi*, std::vector<Roi*>>;

Searches group_by_parent(const StageNode& node, Job& job) {
  Searches searches;
  for (const RoiRequest& look : job.part(node).looks) {
    searches[look.subject];
  }
  if (node.host != nullptr) {
    for (const Roi& host : job.subjects(node.host)) {
      if (searches.contains(origin_of(host, node))) {
        searches[&host];
      }
    }
  }
  for (Roi& subject : job.subjects(&node)) {
    if (subject.is_dropped) {
      continue;
    }
    if (node.host != nullptr) {
      attach(node, subject, job.subjects(node.host));
    }
    searches[subject.owner].push_back(&subject);
  }
  return searches;
}

/// As a classifier whose best class scores too little.
bool says_nothing(const Attribute& attribute) {
  return !attribute.class_id && attribute.label.empty() && !attribute.text && !attribute.score &&
         attribute.keypoints.empty() && attribute.embedding.empty() && attribute.values.empty();
}

void remember_search(const StageNode& node, const Roi& parent, const std::vector<Roi*>& found,
                     Size frame) {
  std::vector<const Object*> objects(found.size());
  std::ranges::transform(found, objects.begin(), [](Roi* one) { return &one->object; });
  const auto memories = parent.memory->note_search(node, objects, {parent.object.box, frame});
  for (std::size_t i = 0; i < memories.size(); ++i) {
    found[i]->track = parent.track;
    found[i]->memory = memories[i];
  }
}

}  // namespace

void settle_attributes(const StageNode& node, Job& job) {
  for (RoiResult& finding : take_findings(job.part(node))) {
    Roi& subject = *finding.subject;
    if (says_nothing(finding.attribute)) {
      continue;
    }
    if (subject.memory) {
      subject.memory->note_attribute(node, std::move(finding.attribute),
                                     {subject.object.box, job.size()}, job.frame.time);
    } else if (node.config.report) {
      subject.object.attributes[node.name()] = std::move(finding.attribute);
    }
  }
  for (Roi& subject : job.subjects(node.input)) {
    if (subject.memory) {
      subject.memory->recall(node, subject.object, job.size());
    }
  }
}

void settle_objects(const StageNode& node, Job& job) {
  for (RoiResult& finding : take_findings(job.part(node))) {
    for (Detection& detection : finding.objects) {
      job.subjects(&node).push_back({make_object(node, std::move(detection)), finding.subject});
    }
  }
  give_children_one_parent(node, job);
}

void join_parents(const StageNode& node, Job& job) {
  const Searches searches = group_by_parent(node, job);
  for (Roi& parent : job.subjects(node.parent())) {
    const auto search = searches.find(&parent);
    const bool was_searched = search != searches.end();
    if (!parent.memory) {
      if (was_searched) {
        parent.object.searches[node.name()] = static_cast<int>(search->second.size());
      }
      continue;
    }
    if (was_searched) {
      remember_search(node, parent, search->second, job.size());
    }
    parent.memory->recall(node, parent.object, job.size());
    if (was_searched && !search->second.empty()) {
      continue;
    }
    for (auto& [object, memory] :
         parent.memory->recall_children(node, parent.object.box, job.size())) {
      job.subjects(&node).push_back(
          {std::move(object), &parent, parent.track, std::move(memory), /*is_visible=*/false});
    }
  }
}

}  // namespace framejet
