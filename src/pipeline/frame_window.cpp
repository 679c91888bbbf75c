#include "pipeline/frame_window.hpp"

namespace framejet {
namespace {

std::int64_t held_bytes(const Frame& frame) {
  const Picture& picture = frame.picture;
  std::int64_t samples = 0;
  for (const Component& component : picture.components) {
    samples += std::int64_t{picture.size.width >> component.shift_x} *
               (picture.size.height >> component.shift_y);
  }
  return samples * picture.sample_bytes;
}

}  // namespace

void FrameWindow::Ticket::answer(std::vector<Detection> detections) const {
  job->answers[stage] = std::move(detections);
  window->settle(*job, false);
}

void FrameWindow::Ticket::fail() const { window->settle(*job, true); }

void FrameWindow::settle(Job& job, bool failed) {
  // The last answer may end the source and this window with it, so notify under the lock.
  const std::scoped_lock lock(mutex_);
  job.failed |= failed;
  if (--job.unanswered == 0 && &job == &jobs_.front()) {
    oldest_answered_.notify_one();
  }
}

bool FrameWindow::has_credit_locked() const {
  return std::ssize(jobs_) < credits_.frames && bytes_ < credits_.bytes;
}

bool FrameWindow::has_credit() const {
  const std::scoped_lock lock(mutex_);
  return has_credit_locked();
}

void FrameWindow::wait_for_credit() {
  std::unique_lock lock(mutex_);
  credit_returned_.wait(lock, [&] { return has_credit_locked(); });
}

FrameWindow::Job& FrameWindow::add(Frame frame, int stages) {
  const std::scoped_lock lock(mutex_);
  bytes_ += held_bytes(frame);
  jobs_.push_back({std::move(frame), std::vector<std::vector<Detection>>(stages), stages});
  if (stages == 0) {
    oldest_answered_.notify_one();
  }
  return jobs_.back();
}

void FrameWindow::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  oldest_answered_.notify_one();
}

const FrameWindow::Job* FrameWindow::wait_for_oldest() {
  std::unique_lock lock(mutex_);
  oldest_answered_.wait(lock, [&] { return jobs_.empty() ? closed_ : jobs_[0].unanswered == 0; });
  return jobs_.empty() ? nullptr : &jobs_.front();
}

void FrameWindow::remove_oldest() {
  {
    const std::scoped_lock lock(mutex_);
    bytes_ -= held_bytes(jobs_.front().frame);
    jobs_.pop_front();
  }
  credit_returned_.notify_one();
}

}  // namespace framejet
