#include "pipeline/stage.hpp"

#include "core/stopwatch.hpp"
#include "core/trace.hpp"
#include "vision/crops.hpp"

namespace framejet {
namespace {

/// A third of a frame at 30 fps, and more than a GPU's decoders need to fill a batch of 32.
constexpr std::chrono::milliseconds kBatchDeadline(10);

}  // namespace

Stage::Stage(StageConfig config, ModelTraits traits, std::unique_ptr<StageModel> detector,
             RunControl& control)
    : config_(std::move(config)),
      traits_(std::move(traits)),
      detector_(std::move(detector)),
      control_(control),
      batcher_(detector_->max_batch(), kBatchDeadline),
      work_{.slots = detector_->slots()} {
  for (int slot = 0; slot < detector_->slots(); ++slot) {
    workers_.emplace_back([this, slot](const std::stop_token& closing) { serve(slot, closing); });
  }
}

StageWork Stage::work() const {
  const std::scoped_lock lock(mutex_);
  return work_;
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

void Stage::add_feeder() {
  change_batcher([&] { batcher_.add_feeder(); });
}

void Stage::remove_feeder() {
  change_batcher([&] { batcher_.remove_feeder(); });
}

void Stage::submit(FrameWindow::Ticket ticket) {
  change_batcher([&] { batcher_.add(ticket, std::chrono::steady_clock::now()); });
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
  for (Tickets batch = wait_for_batch(closing); !batch.empty(); batch = wait_for_batch(closing)) {
    AnsweredBatch detected;
    const bool succeeded = !broken_ && control_.attempt([&] { detected = detect(slot, batch); });
    if (!succeeded) {
      broken_ = true;
    }
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (succeeded) {
        batch[i].answer(std::move(detected.answers[i].objects));
      } else {
        batch[i].fail();
      }
    }
  }
}

AnsweredBatch Stage::detect(int slot, const Tickets& tickets) {
  const TraceRange range("batch");
  std::vector<Question> frames;
  frames.reserve(tickets.size());
  for (const FrameWindow::Ticket& ticket : tickets) {
    const Frame& frame = ticket.job->frame;
    frames.push_back({fit_picture(frame.picture, traits_.input, traits_.fit), frame.ready});
  }
  const Stopwatch stopwatch;
  AnsweredBatch detected = detector_->answer(slot, frames);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    std::vector<Detection>& objects = detected.answers[i].objects;
    objects = to_picture(frames[i].region, std::move(objects));
  }

  const std::scoped_lock lock(mutex_);
  work_.busy_seconds += stopwatch.seconds();
  work_.sample_seconds += detected.sample_seconds;
  work_.infer_seconds += detected.infer_seconds;
  work_.boxes_seconds += detected.decode_seconds;
  work_.frames += std::ssize(frames);
  ++work_.batches;
  return detected;
}

}  // namespace framejet
