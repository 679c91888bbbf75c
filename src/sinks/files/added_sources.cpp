#include "sinks/files/added_sources.hpp"

#include <algorithm>
#include <filesystem>

#include "base/io/atomic_file.hpp"
#include "framejet/error.hpp"

namespace framejet {

AddedSources::AddedSources(std::span<const Source> first_sources, std::string why_only_one)
    : why_only_one_(std::move(why_only_one)), has_had_a_source_(!first_sources.empty()) {
  for (const Source& source : first_sources) {
    names_.insert(source.file_name);
  }
}

std::string AddedSources::admit(Entry entry, const PathsOf& paths_of, const FileGuard& claimed) {
  const std::scoped_lock lock(mutex_);
  if (has_had_a_source_ && !why_only_one_.empty()) {
    throw ConfigError("the outputs take only one source: {}", why_only_one_);
  }
  const auto is_unused = [&](const std::string& name) { return !names_.contains(name); };
  std::string file_name = first_free(entry.stream_name, [&](const std::string& name) {
    return is_unused(name) && std::ranges::all_of(paths_of(name), [&](const std::string& path) {
             return is_free(path, claimed);
           });
  });
  for (const std::string& path : paths_of(file_name)) {
    if (std::string identity = file_identity(path); !identity.empty()) {
      files_.insert(entry.files.emplace_back(std::move(identity)));
    }
  }
  entry.stream_name = first_free(entry.stream_name, is_unused);
  names_.insert({file_name, entry.stream_name});
  entries_.emplace(file_name, std::make_shared<Entry>(std::move(entry)));
  has_had_a_source_ = true;
  return file_name;
}

bool AddedSources::is_free(const std::string& path, const FileGuard& claimed) const {
  // Only a regular file can hold earlier results: a named pipe or a device is safe to reopen.
  std::error_code is_absent;
  if (std::filesystem::is_regular_file(path, is_absent) || files_.contains(file_identity(path))) {
    return false;
  }
  try {
    claimed.check(path);
  } catch (const ConfigError&) {
    return false;
  }
  return true;
}

void AddedSources::forget(const std::string& file_name) {
  const std::scoped_lock lock(mutex_);
  names_.erase(file_name);
  if (const auto node = entries_.extract(file_name)) {
    names_.erase(node.mapped()->stream_name);
    for (const std::string& file : node.mapped()->files) {
      files_.erase(file);
    }
  }
}

std::shared_ptr<const AddedSources::Entry> AddedSources::find(const std::string& file_name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(file_name);
  return found != entries_.end() ? found->second : nullptr;
}

}  // namespace framejet
