#include "cascade/cascade.hpp"

#include <algorithm>

#include "base/timing/trace.hpp"
#include "cascade/roi_requests.hpp"
#include "cascade/stage_checks.hpp"
#include "cascade/stage_results.hpp"

namespace framejet {
namespace {

std::vector<Stage*> stages_that(bool take_frames, std::vector<Stage*> stages) {
  std::erase_if(stages, [&](Stage* stage) { return stage->node().takes_frames() != take_frames; });
  return stages;
}

std::vector<const StageNode*> starters_for(const StageNode& follower,
                                           std::span<Stage* const> stages) {
  const auto needs_detection = [](const TargetConfig& target) { return !target.box; };
  std::vector<const StageNode*> starters;
  for (const Stage* stage : stages) {
    if (std::ranges::any_of(follower.config.start, needs_detection) &&
        can_start_targets(stage->node())) {
      starters.push_back(&stage->node());
    }
  }
  return starters;
}

/// The children of a tracked stage still run, on the boxes that its tracker estimates.
void mark_skipped(const StageNode& node, Job& job) {
  job.part(node).is_skipped = true;
  if (node.input == nullptr && node.config.track) {
    return;
  }
  for (const StageNode* child : node.children) {
    if (child->input == &node) {
      mark_skipped(*child, job);
    }
  }
}

FrameStamp moment_of(const Job& job) { return {job.frame.index, job.frame.time, job.serial}; }

}  // namespace

/// One flow while it is being put together.
struct Cascade::Wiring {
  Flow& flow;
  const StageNode* async_root;  ///< Null for the flow of frames.
  Ends& ends;
  Ends asks;

  /// An errand begins with its input's object, so no step of its flow makes that.
  std::vector<Flow::Step> after(const StageNode* node) const {
    const auto found = node != nullptr ? ends.find(node->index) : ends.end();
    return found != ends.end() ? std::vector{found->second} : std::vector<Flow::Step>();
  }
};

Cascade::Cascade(const Setup& setup, TargetCommands& orders)
    : tree_size_(setup.tree_size),
      first_stages_(stages_that(true, setup.stages)),
      window_(setup.credits, stages_that(false, setup.stages), setup.grace) {
  for (Stage* stage : setup.stages) {
    const StageNode& node = stage->node();
    Branch& branch = branches_[node.index];
    branch.stage = stage;
    if (node.follows()) {
      branch.targets.emplace(*stage, starters_for(node, setup.stages), setup.source, orders,
                             window_);
    } else if (node.config.track) {
      branch.keeper.emplace(node, setup.source);
    } else if (node.config.async) {
      branch.errands.emplace(*stage, setup.gpu, window_);
    }
  }
  wire(frames_, nullptr);
  for (auto& [index, branch] : branches_) {
    if (branch.errands) {
      wire(branch.errands->flow(), &branch.stage->node());
    }
  }
}

void Cascade::wire(Flow& flow, const StageNode* async_root) {
  Wiring wiring{flow, async_root, ends_.emplace_back()};
  for (const auto& [index, branch] : branches_) {
    if (async_root == nullptr || branch.stage->node().is_within(*async_root)) {
      wire_stage(branch.stage->node(), wiring);
    }
  }
  for (const auto& [index, ask] : wiring.asks) {
    if (const std::optional<SotTargets>& targets = branches_.at(index).targets) {
      for (const StageNode* starter : targets->starters()) {
        flow.put_after(ask, wiring.ends.at(starter->index));
      }
    }
  }
}

/// Ask, settle, track, join: each as far as the stage has it.
void Cascade::wire_stage(const StageNode& node, Wiring& wiring) {
  Flow& flow = wiring.flow;
  std::vector<Flow::Step> last = wiring.after(node.input);
  if (!wiring.asks.contains(node.index)) {
    if (Flow::Work ask = asking(node, wiring)) {
      last = {wiring.asks[node.index] = flow.add_step(std::move(ask), last)};
    }
  }
  last = {flow.add_step(settling(node), last)};

  if (std::optional<StageTracker>& keeper = branches_.at(node.index).keeper) {
    const StageNode* appearance = node.appearance;
    if (appearance != nullptr && branches_.contains(appearance->index)) {
      last = {wiring.asks[appearance->index] = flow.add_step(asking(*appearance, wiring), last)};
    }
    const auto track = [this, &keeper, appearance](Job& job) {
      const bool is_ready = appearance == nullptr || is_answered(job.part(*appearance));
      if (is_ready) {
        keeper->update(job);
      }
      return is_ready;
    };
    last = {flow.add_step(track, last)};
  }
  if (node.finds_objects() && node.parent() != nullptr) {
    std::ranges::copy(wiring.after(node.host), std::back_inserter(last));
    const auto join = [&node](Job& job) {
      join_parents(node, job);
      return true;
    };
    last = {flow.add_step(join, last)};
  }
  wiring.ends[node.index] = last.front();
}

/// Empty where a job arrives with its questions asked, or where only errands ask any.
Flow::Work Cascade::asking(const StageNode& node, Wiring& wiring) {
  Branch& branch = branches_.at(node.index);
  if (branch.targets) {
    return [&branch](Job& job) { return branch.targets->ask(job); };
  }
  const bool is_for_errands = node.is_async() && !branch.errands;
  if (node.input == nullptr || is_for_errands != (wiring.async_root != nullptr)) {
    return {};
  }
  const auto is_settled = [this, &node, &flow = wiring.flow, &ends = wiring.ends](auto serial) {
    return node.config.async || std::ranges::all_of(ends, [&](const auto& end) {
             return !branches_.at(end.first).stage->node().is_within(node) ||
                    flow.has_passed(end.second, serial);
           });
  };
  return [this, &node, &branch, is_settled](Job& job) {
    const std::optional<std::vector<Roi*>> due = choose(node, job, is_settled);
    if (due && branch.errands) {
      branch.errands->send(job, *due);
    } else if (due) {
      for (Roi* subject : *due) {
        add_looks(node, job, *subject);
        if (subject->memory) {
          subject->memory->pace(node).asked = moment_of(job);
        }
      }
      branch.stage->submit(job.part(node), window_);
    }
    return due.has_value();
  };
}

std::optional<std::vector<Roi*>> Cascade::choose(
    const StageNode& node, Job& job, const std::function<bool(std::int64_t)>& is_settled) {
  const StageConfig& config = node.config;
  std::optional<FrameStamp>& beat = branches_.at(node.index).beat;
  const bool is_on_beat = !config.async && has_passed(config.every, beat, job.frame);
  // The tracker keeps weak boxes only where their motion fits, so it needs no look at them.
  const float min_score = node.input->appearance == &node ? node.input->config.score : 0;
  std::vector<Roi*> due;
  for (Roi& subject : job.subjects(node.input)) {
    if (!is_wanted(node, subject, job.size()) || subject.object.score < min_score) {
      continue;
    }
    if (!subject.memory) {
      if (is_on_beat) {
        due.push_back(&subject);
      }
      continue;
    }
    const TrackState::Pace& pace = subject.memory->pace(node);
    if (pace.is_away || !has_passed(config.every, pace.asked, job.frame)) {
      continue;
    }
    if (config.until && pace.asked && !is_settled(pace.asked->serial)) {
      return std::nullopt;
    }
    if (!config.until || !subject.memory->is_sure(node)) {
      due.push_back(&subject);
    }
  }
  if (is_on_beat && !job.subjects(node.input).empty()) {
    beat = moment_of(job);
  }
  return due;
}

/// A failed or withdrawn part never counts as answered, so nothing that follows it is reported.
bool Cascade::is_answered(const StagePart& part) {
  if (part.unanswered > 0) {
    return false;
  }
  has_failed_ = has_failed_ || part.failed;
  return !part.failed && !part.withdrawn;
}

Flow::Work Cascade::settling(const StageNode& node) {
  return [this, &node, &targets = branches_.at(node.index).targets](Job& job) {
    if (!is_answered(job.part(node))) {
      return false;
    }
    if (targets) {
      targets->settle(job);
    } else if (node.finds_objects()) {
      settle_objects(node, job);
    } else {
      settle_attributes(node, job);
    }
    return true;
  };
}

void Cascade::admit(Frame frame) {
  auto job = std::make_unique<Job>(std::move(frame), tree_size_);
  job->follows_gap = has_gap_.exchange(false);
  for (Stage* stage : first_stages_) {
    const StageNode& node = stage->node();
    std::optional<FrameStamp>& beat = branches_.at(node.index).beat;
    if (has_passed({node.config.interval}, beat, job->frame)) {
      beat = moment_of(*job);
      add_looks(node, *job, job->whole[0]);
      stage->submit(job->part(node), window_);
    } else {
      mark_skipped(node, *job);
    }
  }
  window_.add(std::move(job));
}

/// Under overload, a second frame would only grow old in a stage's queue, behind every other
/// source's. Here a newer one can still take its place.
void Cascade::admit_offer_if_possible() {
  const std::scoped_lock lock(offer_mutex_);
  if (!offered_ || !window_.has_credit() ||
      (is_overloaded() && !window_.is_empty() &&
       std::ranges::any_of(first_stages_, &Stage::is_behind))) {
    return;
  }
  admit(*std::exchange(offered_, std::nullopt));
  offer_taken_.notify_one();
}

/// A short stall, such as another source's decoder causes as it opens, is ridden out: packets wait,
/// which costs next to no memory. Where the stages are simply too slow, that wait would only add to
/// the delay of every frame, so after a drop there is none for a while.
bool Cascade::offer(Frame frame) {
  constexpr std::chrono::milliseconds kSlack(500);
  constexpr std::chrono::seconds kOverloadMemory(2);
  std::unique_lock lock(offer_mutex_);
  if (frame.arrival && !is_overloaded()) {
    offer_taken_.wait_until(lock, *frame.arrival + kSlack, [&] { return !offered_; });
  }
  const bool replaces = std::exchange(offered_, std::move(frame)).has_value();
  if (replaces) {
    overloaded_until_ = std::chrono::steady_clock::now() + kOverloadMemory;
  }
  lock.unlock();
  admit_offer_if_possible();
  return replaces;
}

bool Cascade::withdraw_offer() {
  const std::scoped_lock lock(offer_mutex_);
  return std::exchange(offered_, std::nullopt).has_value();
}

void Cascade::admit_last_offer() {
  std::unique_lock lock(offer_mutex_);
  std::optional<Frame> last = std::exchange(offered_, std::nullopt);
  lock.unlock();
  if (last) {
    window_.wait_for_credit();
    admit(*std::move(last));
  }
}

void Cascade::release(std::unique_ptr<Job> job) {
  window_.release(std::move(job));
  admit_offer_if_possible();
}

std::unique_ptr<Job> Cascade::next() {
  const auto has_errands = [](auto& entry) {
    return entry.second.errands && entry.second.errands->flow().size() > 0;
  };
  for (bool must_wait = false;; must_wait = true) {
    FrameWindow::News news = window_.take_news(must_wait);
    const TraceRange range("conduct");
    const Stopwatch stopwatch;
    for (std::unique_ptr<Job>& job : news.jobs) {
      frames_.add(std::move(job));
    }
    for (auto& [index, branch] : branches_) {
      if (branch.errands) {
        branch.errands->advance();
      }
    }
    frames_.advance();
    busy_seconds_ += stopwatch.seconds();

    std::unique_ptr<Job> job = frames_.take_finished();
    if (job || has_failed_ || news.is_given_up ||
        (news.is_closed && frames_.size() == 0 && std::ranges::none_of(branches_, has_errands))) {
      return job;
    }
  }
}

std::vector<std::shared_ptr<Track>> Cascade::end_tracks() {
  std::vector<std::shared_ptr<Track>> ended;
  for (const std::unique_ptr<Job>& unfinished : frames_.jobs()) {
    for (StagePart& part : unfinished->parts) {
      std::ranges::move(part.ended, std::back_inserter(ended));
    }
  }
  for (auto& [index, branch] : branches_) {
    if (branch.keeper) {
      std::ranges::move(branch.keeper->end_all(), std::back_inserter(ended));
    } else if (branch.targets) {
      std::ranges::move(branch.targets->end_all(), std::back_inserter(ended));
    } else if (branch.errands) {
      branch.errands->write_off();
    }
  }
  return ended;
}

}  // namespace framejet
