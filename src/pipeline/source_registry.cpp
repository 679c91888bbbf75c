#include "pipeline/source_registry.hpp"

#include <algorithm>

#include "media/url.hpp"
#include "sources/run_sizes.hpp"

namespace framejet {
namespace {

SourceStatus first_status(const Source& source, std::span<const Rule> rules) {
  SourceStatus status{.summary = {.name = source.name},
                      .uri = source.media.name,
                      .is_live = !source.media.files.empty() && is_live(source),
                      .priority = source.config.priority,
                      .file_name = source.file_name};
  for (const Rule& rule : rules) {
    // A source without a name goes by its URL.
    for (std::string& name : status.rules.emplace_back(rule.config).sources) {
      name = redact_location(name);
    }
  }
  return status;
}

}  // namespace

SourceHandle::SourceHandle(Source its_source, std::vector<Rule> its_rules, Origin its_origin)
    : source(std::move(its_source)),
      rules(std::move(its_rules)),
      origin(its_origin),
      state(first_status(source, rules)) {}

bool SourceRegistry::add(const std::shared_ptr<SourceHandle>& handle) {
  const bool is_missing = handle->origin == SourceHandle::Origin::kMissing;
  const bool takes_turns = !is_missing && !may_never_end(handle->source);
  const std::scoped_lock lock(mutex_);
  if (is_closed_ || is_stopping_) {
    return false;
  }
  ended_lanes_.clear();
  if (takes_turns && open_files_ >= max_files_) {
    waiting_.push_back(handle);
  } else if (!is_missing) {
    std::list<Lane> fresh(1);  // Not yet in the list, in case there is no thread to be had.
    const auto lane = fresh.begin();
    *lane = {handle, std::jthread([this, lane, takes_turns] { serve(lane, takes_turns); })};
    lanes_.splice(lanes_.end(), fresh);
    open_files_ += takes_turns ? 1 : 0;
  }
  by_name_.emplace(handle->source.name, handles_.insert(handles_.end(), handle));
  return true;
}

void SourceRegistry::serve(std::list<Lane>::iterator lane, bool takes_turns) {
  std::unique_lock lock(mutex_);
  while (lane->handle) {
    lock.unlock();
    run_(*lane->handle);
    lock.lock();
    lane->handle->state.end();
    if (lane->handle->origin == SourceHandle::Origin::kAdded) {
      ended_.push_back(lane->handle);
    }
    lane->handle = nullptr;
    if (takes_turns && !waiting_.empty()) {
      lane->handle = std::move(waiting_.front());
      waiting_.pop_front();
    }
    has_changed_.notify_all();
  }
  ended_lanes_.splice(ended_lanes_.end(), lanes_, lane);
  open_files_ -= takes_turns ? 1 : 0;
  close_if_idle();
}

bool SourceRegistry::is_running(const std::shared_ptr<SourceHandle>& handle) const {
  return std::ranges::count(lanes_, handle, &Lane::handle) > 0;
}

bool SourceRegistry::remove(const std::shared_ptr<SourceHandle>& handle) {
  handle->stop.request_stop();
  std::unique_lock lock(mutex_);
  std::erase(waiting_, handle);
  has_changed_.wait(lock, [&] { return !is_running(handle); });
  std::erase(ended_, handle);
  return erase(handle);
}

bool SourceRegistry::erase(const std::shared_ptr<SourceHandle>& handle) {
  for (auto [entry, end] = by_name_.equal_range(handle->source.name); entry != end; ++entry) {
    if (*entry->second == handle) {
      handles_.erase(entry->second);
      by_name_.erase(entry);
      return true;
    }
  }
  return false;
}

SourceRegistry::Handles SourceRegistry::trim_ended(std::size_t most) {
  const std::scoped_lock lock(mutex_);
  Handles trimmed;
  for (; ended_.size() > most; ended_.pop_front()) {
    erase(trimmed.emplace_back(ended_.front()));
  }
  return trimmed;
}

void SourceRegistry::close_if_idle() {
  if (may_close_ && !is_closed_ && lanes_.empty()) {
    is_closed_ = true;
    on_closed_();
    has_changed_.notify_all();
  }
}

void SourceRegistry::close_when_idle() {
  const std::scoped_lock lock(mutex_);
  may_close_ = true;
  close_if_idle();
}

void SourceRegistry::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = may_close_ = true;
  waiting_.clear();
  for (const std::shared_ptr<SourceHandle>& handle : handles_) {
    handle->stop.request_stop();
  }
  close_if_idle();
}

void SourceRegistry::join() {
  std::unique_lock lock(mutex_);
  has_changed_.wait(lock, [&] { return is_closed_; });
  ended_lanes_.clear();
}

SourceRegistry::Handles SourceRegistry::handles() const {
  const std::scoped_lock lock(mutex_);
  return {handles_.begin(), handles_.end()};
}

SourceRegistry::Handles SourceRegistry::running() const {
  const std::scoped_lock lock(mutex_);
  Handles handles;
  std::ranges::transform(lanes_, std::back_inserter(handles), &Lane::handle);
  return handles;
}

int SourceRegistry::running_count() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(lanes_.size());
}

std::shared_ptr<SourceHandle> SourceRegistry::find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = by_name_.equal_range(name);
  return first != end ? *first->second : nullptr;
}

}  // namespace framejet
