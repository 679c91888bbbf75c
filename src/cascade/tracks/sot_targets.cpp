#include "cascade/tracks/sot_targets.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "framejet/error.hpp"
#include "tasks/sot/follow_plan.hpp"

namespace framejet {
namespace {

/// Whoever gave the box has gone on, and one stray click must not end a run.
bool can_start(const Box& box, const Frame& frame, std::int64_t track) {
  try {
    check_start_box(box, frame.picture.upright_size());
    return true;
  } catch (const ConfigError& error) {
    log::warning("target {} was not set: {}", track, error.what());
    return false;
  }
}

}  // namespace

SotTargets::SotTargets(Stage& stage, std::vector<const StageNode*> starters,
                       const std::string& source, TargetCommands& orders, FrameWindow& window)
    : stage_(stage), starters_(std::move(starters)), orders_(orders), window_(window) {
  std::int64_t track = 0;
  for (const TargetConfig& target : stage.node().config.start) {
    if (target.source.empty() || target.source == source) {
      waiting_[++track] = &target;
    }
  }
}

SotTargets::Target& SotTargets::target_for(std::int64_t track) {
  waiting_.erase(track);
  Target& target = targets_[track];
  if (!target.memory) {
    target.memory = stage_.model().make_target();
    target.track = std::make_shared<Track>(Track{&stage_.node()});
  }
  return target;
}

RoiRequest SotTargets::look_at(Target& target, const Frame& frame) {
  const Region whole = fit_picture(frame.picture, frame.picture.upright_size(), Fit::kStretch);
  return {.question = {whole, frame.ready, target.memory.get(), std::exchange(target.start, {})}};
}

void SotTargets::obey_orders(Job& job) {
  restarts_.looks.clear();
  for (const auto& [track, box] : orders_.take(stage_.node())) {
    if (box && !can_start(*box, last_frame_.value_or(job.frame), track)) {
      continue;
    }
    if (box) {
      Target& target = target_for(track);
      target.start = box;
      if (last_frame_) {
        restarts_.looks.push_back(look_at(target, *last_frame_));
      }
    } else if (auto ended = targets_.extract(track)) {
      job.part(stage_.node()).ended.push_back(std::move(ended.mapped().track));
    } else {
      waiting_.erase(track);
    }
  }
  stage_.submit(restarts_, window_);
}

const Object* SotTargets::best_free_object(Job& job, const std::string& label) const {
  const Object* best = nullptr;
  for (const StageNode* node : starters_) {
    for (const Roi& subject : job.subjects(node)) {
      const Object& object = subject.object;
      const auto has_it = [&](const auto& entry) { return entry.second.start == object.box; };
      if (object.label == label && !subject.is_dropped && !object.estimated &&
          object.score >= node->config.score && std::ranges::none_of(targets_, has_it) &&
          (best == nullptr || object.score > best->score)) {
        best = &object;
      }
    }
  }
  return best;
}

void SotTargets::start_due_targets(Job& job) {
  for (const auto& [track, config] : std::map(waiting_)) {
    if (!has_passed({.seconds = config->at_seconds}, FrameStamp{}, job.frame)) {
      continue;
    }
    if (config->box) {
      target_for(track).start = config->box;
    } else if (const Object* object = best_free_object(job, config->label)) {
      Target& target = target_for(track);
      target.start = object->box;
      target.class_id = object->class_id;
      target.label = object->label;
    }
  }
}

bool SotTargets::ask(Job& job) {
  if (is_asking_ || restarts_.unanswered > 0) {
    return false;
  }
  obey_orders(job);
  if (!restarts_.looks.empty()) {
    return false;
  }
  start_due_targets(job);
  StagePart& part = job.part(stage_.node());
  for (auto& [track, target] : targets_) {
    part.looks.push_back(look_at(target, job.frame));
  }
  stage_.submit(part, window_);
  last_frame_ = job.frame;
  is_asking_ = true;
  return true;
}

void SotTargets::settle(Job& job) {
  StagePart& part = job.part(stage_.node());
  auto look = part.looks.begin();
  for (const auto& [track, target] : targets_) {
    const InferenceResult& answer = (look++)->answer;
    const Object object{.stage = stage_.node().name(),
                        .class_id = target.class_id,
                        .label = target.label,
                        .score = answer.objects.at(0).score,
                        .box = answer.objects[0].box,
                        .track = track,
                        .state = answer.is_lost ? TargetState::kLost : TargetState::kTracked};
    part.subjects.push_back(
        {object, &job.whole[0], target.track, target.track->memory, !answer.is_lost});
  }
  is_asking_ = false;
}

std::vector<std::shared_ptr<Track>> SotTargets::end_all() {
  std::vector<std::shared_ptr<Track>> ended;
  for (auto& [track, target] : std::exchange(targets_, {})) {
    ended.push_back(std::move(target.track));
  }
  return ended;
}

}  // namespace framejet
