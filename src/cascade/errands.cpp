#include "cascade/errands.hpp"

#include <algorithm>

#include "cascade/looks.hpp"

namespace framejet {
namespace {

/// All that the stage reads; and, for the margins of the stages below it, some more.
Box area_to_keep(const StageNode& node, std::span<const Region> regions) {
  Box area = reach_of(regions.front());
  for (const Region& region : regions) {
    const Box reach = reach_of(region);
    area = {std::min(area.x1, reach.x1), std::min(area.y1, reach.y1), std::max(area.x2, reach.x2),
            std::max(area.y2, reach.y2)};
  }
  const float spare = node.children.empty() ? 0 : 0.25F;
  const float x = spare * area.width();
  const float y = spare * area.height();
  return {area.x1 - x, area.y1 - y, area.x2 + x, area.y2 + y};
}

}  // namespace

std::unique_ptr<Job> Errands::prepare(Job& job, const Subject& subject) {
  const StageNode& node = stage_.node();
  const std::vector<Region> regions = regions_of(node, job, subject);
  if (regions.empty()) {
    return nullptr;
  }
  const Frame& frame = job.frame;
  auto errand = std::make_unique<Job>(
      Frame{.picture = frame.picture, .index = frame.index, .time = frame.time}, job.parts.size());
  errand->cut = cutter_.cut(frame.picture, frame.ready, area_to_keep(node, regions));
  Subject& copy = errand->subjects(node.input).emplace_back(subject);
  copy.owner = nullptr;
  add_looks(node, *errand, copy);
  errand->part(node).rivals = rival_claims(node, job, subject);
  subject.memory->pace(node) = {Moment{frame.index, frame.time}, /*is_away=*/true};
  ++subject.track->errands;
  return errand;
}

void Errands::send(Job& job, std::vector<Subject*> due) {
  const StageNode& node = stage_.node();
  std::ranges::stable_sort(due, {}, [&](const Subject* subject) {
    return subject->memory->pace(node).asked.value_or(Moment{-1}).frame;
  });
  // A longer queue would only make the results older.
  const StageModel& model = stage_.model();
  const std::size_t most = std::clamp(model.slots() * model.max_batch(), 4, 32);
  std::vector<std::unique_ptr<Job>> errands;
  for (auto next = due.begin(); next != due.end() && flow_.size() + errands.size() < most; ++next) {
    if (std::unique_ptr<Job> errand = prepare(job, **next)) {
      errands.push_back(std::move(errand));
    }
  }
  cutter_.wait();
  for (std::unique_ptr<Job>& errand : errands) {
    Part& part = errand->part(node);
    flow_.add(std::move(errand));
    stage_.submit(part, window_);
  }
}

void Errands::advance() {
  flow_.advance();
  while (const std::unique_ptr<Job> errand = flow_.take_finished()) {
    const Subject& subject = errand->subjects(stage_.node().input).front();
    subject.memory->pace(stage_.node()).is_away = false;
    --subject.track->errands;
  }
}

void Errands::write_off() {
  for (const std::unique_ptr<Job>& errand : flow_.jobs()) {
    --errand->subjects(stage_.node().input).front().track->errands;
  }
}

}  // namespace framejet
