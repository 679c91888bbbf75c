// The part of Run that takes frames from `Pipeline::push`.

#include <algorithm>

#include "framejet/error.hpp"
#include "framejet/frames.hpp"
#include "pipeline/run.hpp"
#include "sources/push_queue.hpp"

namespace framejet {

SourceRegistry::Handles Run::pushed_sources(const std::string& name) const {
  SourceRegistry::Handles handles =
      name.empty() ? registry_.handles() : SourceRegistry::Handles{registry_.find(name)};
  std::erase_if(handles, [](const auto& handle) { return !handle || !handle->source.push_queue; });
  if (handles.empty() && !name.empty()) {
    throw ConfigError("no pushed source is named '{}'", name);
  }
  return handles;
}

PushResult Run::push(const PushedFrame& frame, std::optional<std::chrono::milliseconds> timeout) {
  using std::chrono::milliseconds;
  constexpr milliseconds kPollInterval(50);
  const SourceRegistry::Handles handles = pushed_sources(frame.source);
  if (handles.size() != 1) {
    throw ConfigError("the run has {} pushed sources: a frame needs the name of one",
                      handles.size());
  }
  const Source& source = handles.front()->source;
  const auto push_within = [&](milliseconds wait) {
    try {
      return source.push_queue->push(frame, wait);
    } catch (const ConfigError& error) {
      throw ConfigError("source '{}': {}", source.name, error.what());
    }
  };
  start();
  for (milliseconds left = timeout.value_or(milliseconds::max());; left -= kPollInterval) {
    const PushResult result = push_within(std::min(left, kPollInterval));
    if (result != PushResult::kTimedOut) {
      control_.throw_if_failed();
      return result;
    }
    // Wait out the timeout first: another thread may be about to start reading.
    if (source.push_queue->refused_seconds() >= source.config.timeout_seconds &&
        results_.waits_for_this_thread()) {
      throw ConfigError(
          "source '{}' has had no room for {} s, because nobody reads the results: read them "
          "between pushes or on another thread, or call ignore_records()",
          source.name, source.config.timeout_seconds);
    }
    if (left <= kPollInterval) {
      return result;
    }
  }
}

void Run::end_pushing(const std::string& source) {
  for (const std::shared_ptr<SourceHandle>& handle : pushed_sources(source)) {
    handle->source.push_queue->end();
  }
}

}  // namespace framejet
