#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/io/atomic_file.hpp"
#include "framejet/results.hpp"
#include "sinks/files/added_sources.hpp"
#include "sinks/files/file_guard.hpp"
#include "sinks/sink_table.hpp"
#include "sources/source_list.hpp"

namespace framejet {

/// Decides and checks the paths that a run will write, without touching any file. Thread-safe.
class OutputPlan {
 public:
  /// Throws ConfigError if an output would overwrite an input, another output or itself.
  OutputPlan(const PipelineConfig& config, std::span<const Source> sources);

  const std::vector<SinkSpec>& specs() const { return specs_; }
  /// Whether the run has live sources, or may be given some.
  bool serves_cameras() const { return serves_cameras_; }
  bool has_server() const { return has_server_; }
  bool has_one_source() const { return has_one_source_; }
  /// Whether objects may get a position on the ground.
  bool has_ground() const { return has_ground_; }
  /// The pipeline file's folder, which default paths start from. Empty without such a file.
  const std::filesystem::path& home() const { return home_; }
  /// About how many sources write at a time, and so share the cores.
  int concurrent_sources() const;
  /// Names the sources that were planned for, and that `--resume` finds finished.
  void skip(std::set<std::string> sources) {
    source_count_ -= sources.size();
    skipped_ = std::move(sources);
  }
  bool skips(const std::string& source) const { return skipped_.contains(source); }
  /// What `{file}` stands for, by path. Empty unless an output needs it.
  const std::map<std::string, std::string>& image_names() const { return image_names_; }
  /// See `result_folders_within_sources`.
  const std::vector<std::filesystem::path>& result_folders() const { return result_folders_; }
  /// Whether existing output files are kept and not overwritten. A source that turns out to be live
  /// keeps its files regardless.
  bool keeps_results() const { return keeps_results_; }

  /// `keeps_results` for one source's files. A source added during the run always keeps old files.
  IfExists if_exists(const Source& source, bool is_live) const {
    const bool keeps = is_live || keeps_results_ || added_->find(source.file_name) != nullptr;
    return keeps ? IfExists::kKeep : IfExists::kReplace;
  }

  /// Throws an OutputError if another run is writing to one of the text files or videos.
  void check_not_in_use(std::span<const Source> sources) const;

  /// Sets the `file_name` of a source added during the run, numbered to avoid overwriting a file.
  /// Throws ConfigError if the output paths cannot tell it from other sources.
  void admit(Source& source, std::span<const RuleConfig> own_rules);
  /// Throws a ConfigError if the pictures of a rule that is set during the run would share a path.
  void check_snapshot(const RuleConfig& rule, bool has_one_source) const;
  /// Frees the names of a source that has left the run.
  void forget(const Source& source) { added_->forget(source.file_name); }

  /// What `{source}` stands for in a stream's URL. It is the same when a source is added again.
  std::string stream_name(const Source& source) const {
    const auto added = added_->find(source.file_name);
    return added ? added->stream_name : source.file_name;
  }

  /// The path of a source's text file or video.
  static std::string path(const SinkSpec& spec, const Source& source);
  std::string image_path(const SinkSpec& spec, const Source& source, const Frame& frame) const;
  /// The path of a rule's snapshot or clip, or of a track's best crop.
  std::string event_image_path(const std::string& pattern, const Source& source,
                               const Event& event) const;

  // The paths of images and video segments are not known in advance, so each is checked on use.

  /// Throws an OutputError if a frame's image would overwrite an input.
  void check_image(const std::string& path) const;
  /// Returns a function that throws an OutputError for a path that would overwrite an input or
  /// another output. The function may outlive the plan.
  std::function<void(const std::string&)> overwrite_check() const;

 private:
  void claim_images(const SinkSpec& spec, std::span<const Source> sources,
                    std::optional<std::int64_t> max_frames);

  std::vector<SinkSpec> specs_;
  bool has_server_;
  bool awaits_sources_;
  std::size_t source_count_;
  std::set<std::string> skipped_;
  bool has_one_source_;
  bool has_ground_;
  std::filesystem::path home_;
  std::vector<std::filesystem::path> result_folders_;
  bool serves_cameras_ = false;
  bool keeps_results_ = false;
  FileGuard inputs_;
  std::shared_ptr<FileGuard> claimed_;  ///< The inputs and the outputs.
  std::map<std::string, std::string> image_names_;
  std::map<std::string, std::string> safe_names_;  ///< What `{stage}` and `{rule}` stand for.
  std::unique_ptr<AddedSources> added_;
};

}  // namespace framejet
