#include "pipeline/roster.hpp"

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

Member::Member(Source its_source, std::vector<Rule> its_rules, Origin its_origin)
    : source(std::move(its_source)),
      rules(std::move(its_rules)),
      origin(its_origin),
      state(first_status(source, rules)) {}

bool Roster::add(const std::shared_ptr<Member>& member) {
  const bool is_missing = member->origin == Member::Origin::kMissing;
  const bool takes_turns = !is_missing && !may_never_end(member->source);
  const std::scoped_lock lock(mutex_);
  if (is_closed_ || is_stopping_) {
    return false;
  }
  ended_lanes_.clear();
  if (takes_turns && open_files_ >= most_files_) {
    waiting_.push_back(member);
  } else if (!is_missing) {
    std::list<Lane> fresh(1);  // Not yet in the list, in case there is no thread to be had.
    const auto lane = fresh.begin();
    *lane = {member, std::jthread([this, lane, takes_turns] { serve(lane, takes_turns); })};
    lanes_.splice(lanes_.end(), fresh);
    open_files_ += takes_turns ? 1 : 0;
  }
  by_name_.emplace(member->source.name, members_.insert(members_.end(), member));
  return true;
}

void Roster::serve(std::list<Lane>::iterator lane, bool takes_turns) {
  std::unique_lock lock(mutex_);
  while (lane->member) {
    lock.unlock();
    run_(*lane->member);
    lock.lock();
    lane->member->state.end();
    if (lane->member->origin == Member::Origin::kAdded) {
      ended_.push_back(lane->member);
    }
    lane->member = nullptr;
    if (takes_turns && !waiting_.empty()) {
      lane->member = std::move(waiting_.front());
      waiting_.pop_front();
    }
    has_changed_.notify_all();
  }
  ended_lanes_.splice(ended_lanes_.end(), lanes_, lane);
  open_files_ -= takes_turns ? 1 : 0;
  close_if_idle();
}

bool Roster::is_running(const std::shared_ptr<Member>& member) const {
  return std::ranges::count(lanes_, member, &Lane::member) > 0;
}

bool Roster::remove(const std::shared_ptr<Member>& member) {
  member->stop.request_stop();
  std::unique_lock lock(mutex_);
  std::erase(waiting_, member);
  has_changed_.wait(lock, [&] { return !is_running(member); });
  std::erase(ended_, member);
  return erase(member);
}

bool Roster::erase(const std::shared_ptr<Member>& member) {
  for (auto [entry, end] = by_name_.equal_range(member->source.name); entry != end; ++entry) {
    if (*entry->second == member) {
      members_.erase(entry->second);
      by_name_.erase(entry);
      return true;
    }
  }
  return false;
}

Roster::Members Roster::trim_ended(std::size_t most) {
  const std::scoped_lock lock(mutex_);
  Members trimmed;
  for (; ended_.size() > most; ended_.pop_front()) {
    erase(trimmed.emplace_back(ended_.front()));
  }
  return trimmed;
}

void Roster::close_if_idle() {
  if (may_close_ && !is_closed_ && lanes_.empty()) {
    is_closed_ = true;
    on_closed_();
    has_changed_.notify_all();
  }
}

void Roster::close_when_idle() {
  const std::scoped_lock lock(mutex_);
  may_close_ = true;
  close_if_idle();
}

void Roster::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = may_close_ = true;
  waiting_.clear();
  for (const std::shared_ptr<Member>& member : members_) {
    member->stop.request_stop();
  }
  close_if_idle();
}

void Roster::join() {
  std::unique_lock lock(mutex_);
  has_changed_.wait(lock, [&] { return is_closed_; });
  ended_lanes_.clear();
}

Roster::Members Roster::members() const {
  const std::scoped_lock lock(mutex_);
  return {members_.begin(), members_.end()};
}

Roster::Members Roster::running() const {
  const std::scoped_lock lock(mutex_);
  Members members;
  std::ranges::transform(lanes_, std::back_inserter(members), &Lane::member);
  return members;
}

int Roster::running_count() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(lanes_.size());
}

std::shared_ptr<Member> Roster::find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = by_name_.equal_range(name);
  return first != end ? *first->second : nullptr;
}

}  // namespace framejet
