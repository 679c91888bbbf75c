#include "cascade/stage.hpp"

#include "base/log.hpp"
#include "base/timing/trace.hpp"
#include "cascade/frame_window.hpp"

namespace framejet {
namespace {

/// A third of a frame at 30 fps, and more than a GPU's decoders need to fill a batch of 32.
constexpr std::chrono::milliseconds kBatchDeadline(10);
/// Objects come in bursts, as the answers of a parent's batch fan out to their sources.
constexpr std::chrono::milliseconds kChildBatchDeadline(1);

}  // namespace

Stage::Stage(const StageNode& node, std::unique_ptr<StageModel> model, StageDevices devices,
             RunControl& control)
    : node_(node),
      model_(std::move(model)),
      devices_(std::move(devices)),
      control_(control),
      batcher_(model_->max_batch(), node.takes_frames() ? kBatchDeadline : kChildBatchDeadline),
      stats_{.name = node.name(),
             .device = devices_.name,
             .slots = model_->slots(),
             .max_batch = model_->max_batch()} {
  for (int slot = 0; slot < model_->slots(); ++slot) {
    workers_.emplace_back([this, slot](const std::stop_token& closing) { serve(slot, closing); });
  }
}

StageStats Stage::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

bool Stage::is_behind() const {
  const std::scoped_lock lock(mutex_);
  return batcher_.is_full();
}

/// Wakes one worker, and only if the next batch is due sooner than it was: about twice a batch.
template <typename Change>
void Stage::change_batcher(Change change) {
  constexpr auto kNever = std::chrono::steady_clock::time_point::max();
  std::unique_lock lock(mutex_);
  const auto before = batcher_.due().value_or(kNever);
  change();
  if (batcher_.due().value_or(kNever) < before) {
    lock.unlock();
    due_changed_.notify_one();
  }
}

void Stage::submit(StagePart& part, FrameWindow& window) {
  if (part.looks.empty()) {
    return;
  }
  window.expect_answers(part);
  Tickets tickets;
  tickets.reserve(part.looks.size());
  for (RoiRequest& look : part.looks) {
    tickets.push_back({&window, &part, &look});
  }
  change_batcher(
      [&] { batcher_.add(&window, std::move(tickets), std::chrono::steady_clock::now()); });
}

Stage::Tickets Stage::wait_for_batch(const std::stop_token& closing) {
  std::unique_lock lock(mutex_);
  while (!closing.stop_requested()) {
    if (Tickets batch = batcher_.take(std::chrono::steady_clock::now()); !batch.empty()) {
      if (batcher_.due()) {
        due_changed_.notify_one();  // Another worker must watch over the rest.
      }
      return batch;
    }
    const auto due = batcher_.due();
    const auto changed = [&] { return batcher_.due() != due; };
    if (due) {
      due_changed_.wait_until(lock, closing, *due, changed);
    } else {
      due_changed_.wait(lock, closing, changed);
    }
  }
  return {};
}

void Stage::serve(int slot, const std::stop_token& closing) {
  CropCopier copier(devices_.frames, devices_.model);
  for (Tickets batch = wait_for_batch(closing); !batch.empty(); batch = wait_for_batch(closing)) {
    std::erase_if(batch,
                  [](const Ticket& ticket) { return ticket.window->withdraws(*ticket.part); });
    if (batch.empty()) {
      continue;
    }
    const bool succeeded = !broken_ && control_.attempt([&] { answer(slot, batch, copier); });
    if (!succeeded) {
      broken_ = true;
    }
    for (const Ticket& ticket : batch) {
      ticket.window->note_answer(*ticket.part, succeeded);
    }
  }
}

void Stage::answer(int slot, const Tickets& tickets, CropCopier& copier) {
  const TraceRange range(node_.name().c_str());
  const Stopwatch stopwatch;
  const std::int64_t bytes_before = copier.bytes_to_host();
  std::vector<InferenceRequest> questions;
  questions.reserve(tickets.size());
  std::vector<CropCopy> cuts;
  for (const Ticket& ticket : tickets) {
    InferenceRequest& question = questions.emplace_back(ticket.look->question);
    if (devices_.frames != devices_.model) {
      const Region& region = question.region;
      const CropCopy& crop =
          cuts.emplace_back(copier.crop(region.picture, question.ready, source_bounds(region)));
      question.region = crop.redirect(region);
      question.ready = crop.frame.ready;
    }
  }
  copier.wait();
  BatchResult batch = model_->infer(slot, questions);

  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < tickets.size(); ++i) {
    warn_if_cut_short(batch.results.at(i));
    tickets[i].look->answer = std::move(batch.results[i]);
    stats_.latencies.add(tickets[i].age.seconds());
  }
  stats_.busy_seconds += stopwatch.seconds();
  stats_.sample_seconds += batch.sample_seconds;
  stats_.infer_seconds += batch.infer_seconds;
  stats_.postprocess_seconds += batch.postprocess_seconds;
  stats_.bytes_to_host += batch.bytes_to_host + copier.bytes_to_host() - bytes_before;
  stats_.items += std::ssize(tickets);
  ++stats_.batches;
}

void Stage::warn_if_cut_short(const InferenceResult& answer) {
  const StageConfig& config = node_.config;
  // With a small limit, the best few are what was asked for.
  if (config.max_objects >= StageConfig().max_objects &&
      std::ssize(answer.objects) >= config.max_objects &&
      answer.objects.back().score >= config.score && !std::exchange(has_warned_, true)) {
    log::warning("stage '{}' keeps only its best {} objects of a picture", config.name,
                 config.max_objects);
  }
}

BatchHold::BatchHold(std::span<Stage* const> stages) : stages_(stages) {
  for (Stage* stage : stages_) {
    stage->change_batcher([&] { stage->batcher_.add_feeder(); });
  }
}

BatchHold::~BatchHold() {
  for (Stage* stage : stages_) {
    stage->change_batcher([&] { stage->batcher_.remove_feeder(); });
  }
}

}  // namespace framejet
