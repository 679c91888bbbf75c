#include "pipeline/roster.hpp"

#include <algorithm>

#include "media/url.hpp"
#include "pipeline/run_sizes.hpp"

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
      name = without_credentials(name);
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

bool Roster::add(std::shared_ptr<Member> member) {
  const bool is_missing = member->origin == Member::Origin::kMissing;
  const bool takes_turns = !is_missing && !may_never_end(member->source);
  const std::scoped_lock lock(mutex_);
  if (is_closed_ || is_stopping_) {
    return false;
  }
  lanes_.remove_if([](const Lane& lane) { return lane.member == nullptr; });
  if (takes_turns && open_files_ >= most_files_) {
    waiting_.push_back(member);
  } else if (!is_missing) {
    std::list<Lane> fresh(1);  // Not yet in the list, in case there is no thread to be had.
    Lane& lane = fresh.front();
    lane = {member, std::jthread([this, &lane, takes_turns] { serve(lane, takes_turns); })};
    lanes_.splice(lanes_.end(), fresh);
    open_files_ += takes_turns ? 1 : 0;
  }
  members_.push_back(std::move(member));
  return true;
}

void Roster::serve(Lane& lane, bool takes_turns) {
  std::unique_lock lock(mutex_);
  while (lane.member) {
    lock.unlock();
    run_(*lane.member);
    lock.lock();
    lane.member->state.end();
    lane.member = nullptr;
    if (takes_turns && !waiting_.empty()) {
      lane.member = std::move(waiting_.front());
      waiting_.pop_front();
    }
    has_changed_.notify_all();
  }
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
  return std::erase(members_, member) > 0;
}

Roster::Members Roster::trim_ended(std::size_t most) {
  const std::scoped_lock lock(mutex_);
  Members ended;
  std::ranges::copy_if(members_, std::back_inserter(ended), [](const auto& member) {
    return member->origin == Member::Origin::kAdded && member->state.has_ended();
  });
  ended.resize(ended.size() - std::min(most, ended.size()));
  for (const std::shared_ptr<Member>& member : ended) {
    std::erase(members_, member);
  }
  return ended;
}

void Roster::close_if_idle() {
  const auto is_idle = [](const Lane& lane) { return lane.member == nullptr; };
  if (may_close_ && !is_closed_ && std::ranges::all_of(lanes_, is_idle)) {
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
  lanes_.clear();
}

Roster::Members Roster::members() const {
  const std::scoped_lock lock(mutex_);
  return members_;
}

Roster::Members Roster::running() const {
  const std::scoped_lock lock(mutex_);
  Members members;
  std::ranges::transform(lanes_, std::back_inserter(members), &Lane::member);
  std::erase(members, nullptr);
  return members;
}

std::shared_ptr<Member> Roster::find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(
      members_, name, [](const auto& member) -> const auto& { return member->source.name; });
  return found != members_.end() ? *found : nullptr;
}

}  // namespace framejet
