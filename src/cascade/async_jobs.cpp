#include "cascade/async_jobs.hpp"

#include <algorithm>

#include "cascade/roi_requests.hpp"

namespace framejet {
namespace {

/// All that the stage reads; and, for the margins of the stages below it, some more.
Box area_to_keep(const StageNode& node, std::span<const Region> regions) {
  Box area = source_bounds(regions.front());
  for (const Region& region : regions) {
    const Box reach = source_bounds(region);
    area = {std::min(area.x1, reach.x1), std::min(area.y1, reach.y1), std::max(area.x2, reach.x2),
            std::max(area.y2, reach.y2)};
  }
  const float spare = node.children.empty() ? 0 : 0.25F;
  const float x = spare * area.width();
  const float y = spare * area.height();
  return {area.x1 - x, area.y1 - y, area.x2 + x, area.y2 + y};
}

}  // namespace

std::unique_ptr<Job> AsyncJobs::prepare(Job& job, const Roi& subject) {
  const StageNode& node = stage_.node();
  const std::vector<Region> regions = regions_of(node, job, subject);
  if (regions.empty()) {
    return nullptr;
  }
  const Frame& frame = job.frame;
  auto errand = std::make_unique<Job>(
      Frame{.picture = frame.picture, .index = frame.index, .time = frame.time}, job.parts.size());
  errand->crop = cutter_.crop(frame.picture, frame.ready, area_to_keep(node, regions));
  Roi& copy = errand->subjects(node.input).emplace_back(subject);
  copy.owner = nullptr;
  add_looks(node, *errand, copy);
  errand->part(node).rivals = rival_claims(node, job, subject);
  subject.memory->pace(node) = {FrameStamp{frame.index, frame.time}, /*is_away=*/true};
  ++subject.track->errands;
  return errand;
}

void AsyncJobs::send(Job& job, std::vector<Roi*> due) {
  const StageNode& node = stage_.node();
  std::ranges::stable_sort(due, {}, [&](const Roi* subject) {
    return subject->memory->pace(node).asked.value_or(FrameStamp{-1}).frame;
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
    StagePart& part = errand->part(node);
    flow_.add(std::move(errand));
    stage_.submit(part, window_);
  }
}

void AsyncJobs::advance() {
  flow_.advance();
  while (const std::unique_ptr<Job> errand = flow_.take_finished()) {
    const Roi& subject = errand->subjects(stage_.node().input).front();
    subject.memory->pace(stage_.node()).is_away = false;
    --subject.track->errands;
  }
}

void AsyncJobs::write_off() {
  for (const std::unique_ptr<Job>& errand : flow_.jobs()) {
    --errand->subjects(stage_.node().input).front().track->errands;
  }
}

}  // namespace framejet
