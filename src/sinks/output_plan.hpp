#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framejet/results.hpp"
#include "sinks/added_sources.hpp"
#include "sinks/file_guard.hpp"
#include "sources/source_list.hpp"

namespace framejet {

struct SinkSpec {
  enum class Kind { kJsonLines, kMotText, kVideo, kImages, kBroker, kStream };

  Kind kind = Kind::kJsonLines;
  /// A path, perhaps with `{source}`, `{frame}` and `{file}`; or a URL without credentials.
  std::string pattern;
  OutputConfig config;

  bool takes_frames() const;
  bool takes_events() const;
  bool is_per_source() const;
  bool is_text() const { return kind == Kind::kJsonLines || kind == Kind::kMotText; }
  bool is_on_disk() const { return kind != Kind::kBroker && kind != Kind::kStream; }
};

/// Which files a run will write. Making it touches none of them. Any thread may call it.
class OutputPlan {
 public:
  /// Throws ConfigError if an output would overwrite an input, another output or itself.
  OutputPlan(const PipelineConfig& config, std::span<const Source> sources);

  const std::vector<SinkSpec>& specs() const { return specs_; }
  /// Whether the run has live sources, or may be given some.
  bool serves_cameras() const { return serves_cameras_; }
  bool has_server() const { return has_server_; }
  /// Whether the run adds to what earlier runs wrote, where a run of files replaces it. A source
  /// that turns out to be live does so in any run.
  bool keeps_results() const { return keeps_results_; }
  /// The same for one source's own files. An added source replaces none.
  bool keeps_results_of(const Source& source) const;

  /// Throws an OutputError if another run is writing to one of the text files or videos.
  void check_not_in_use(std::span<const Source> sources) const;

  /// For a source that joins the run. It replaces no file: its `file_name` gets a number if that is
  /// needed. Throws ConfigError if the outputs cannot tell it from the other sources.
  void admit(Source& source, std::span<const RuleConfig> own_rules);
  /// For any source that has left the run.
  void forget(const Source& source) { added_->forget(source.file_name); }

  /// What `{source}` stands for in the URL of a stream. A source that comes back keeps it.
  std::string stream_name(const Source& source) const;
  /// For every kind of file but images.
  static std::string path(const SinkSpec& spec, const Source& source);
  std::string image_path(const SinkSpec& spec, const Source& source, const Frame& frame) const;
  /// For a rule's snapshot or a track's best crop.
  std::string event_image_path(const std::string& pattern, const Source& source,
                               const Event& event) const;

  // The names of images and segments are not known in advance, so they are checked as they come.

  /// Throws an OutputError if a frame's image would overwrite an input.
  void check_image(const std::string& path) const;
  /// The result throws an OutputError for a path that would overwrite an input or another output.
  /// It may outlive the plan.
  std::function<void(const std::string&)> overwrite_check() const;

 private:
  void claim_images(const SinkSpec& spec, std::span<const Source> sources,
                    std::optional<std::int64_t> max_frames, FileGuard& guard) const;

  std::vector<SinkSpec> specs_;
  bool has_server_;
  bool serves_cameras_ = false;
  bool keeps_results_ = false;
  FileGuard inputs_;
  std::shared_ptr<FileGuard> claimed_;              ///< The inputs and the targets.
  std::map<std::string, std::string> image_names_;  ///< What `{file}` stands for, by path.
  std::map<std::string, std::string> safe_names_;   ///< What `{stage}` and `{rule}` stand for.
  std::unique_ptr<AddedSources> added_;
};

}  // namespace framejet
