// The part of Run that takes over the sources and rules that earlier runs left in its store.

#include <filesystem>

#include "pipeline/run.hpp"
#include "server/source_request.hpp"

namespace framejet {

void Run::restore_changes() {
  // The results of a run of files depend on its pipeline alone.
  if (outputs_->store() == nullptr || !outputs_->plan().serves_cameras()) {
    return;
  }
  SavedChanges changes(*outputs_->store(), config_);
  changes.restore_rules([&](const std::string& name, const std::optional<RuleConfig>& rule) {
    rule ? set_rule(*rule, "") : remove_rule(name, "");
  });
  if (config_.awaits_sources()) {
    changes.restore_sources([&](SourceConfig source, const std::vector<RuleConfig>& rules) {
      if (!config_.server.listen.empty()) {  // Its `folders` may be fewer by now.
        confine_source(source, resolve_folders(config_.server.folders));
      }
      if (const std::shared_ptr<SourceHandle> handle = registry_.find(add_source(source, rules))) {
        handle->is_saved = handle->is_restored = true;
      }
    });
  }
  const std::scoped_lock lock(changes_mutex_);
  saved_changes_.emplace(changes);  // Only now, so that restoring saves nothing.
}

void Run::remove_restored_twin(const Source& source) {
  const std::shared_ptr<SourceHandle> twin = registry_.find(source.name);
  if (!twin || !twin->is_restored) {
    return;
  }
  const std::string& old = twin->source.media.files.front();
  const std::string& location = source.media.files.front();
  std::error_code is_no_file;
  if ((old == location || std::filesystem::equivalent(old, location, is_no_file)) &&
      registry_.remove(twin)) {
    forget(*twin);
  }
}

void Run::forget_if_complete(SourceHandle& handle) {
  if (handle.origin != SourceHandle::Origin::kAdded || handle.stop.stop_requested() ||
      config_.max_frames || !handle.state.stats().summary.error.empty()) {
    return;
  }
  const std::scoped_lock lock(changes_mutex_);
  if (handle.is_saved.exchange(false)) {
    saved_changes_->forget_source(handle.source.name);
  }
}

}  // namespace framejet
