#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "cascade/stage_tree.hpp"
#include "framejet/summary.hpp"
#include "sinks/line_file.hpp"
#include "sinks/output_plan.hpp"
#include "sinks/sinks.hpp"

namespace framejet {

class RtspServer;

/// A source that is open, as its outputs see it.
struct OpenSource {
  const Source& source;
  bool is_live = false;
  std::shared_ptr<cuda::Gpu> gpu;  ///< Where its frames lie.
  std::stop_token stop;            ///< Its own, which also comes with the run's.
};

/// Opens what the plan names. It connects to brokers at once, but a file is replaced only when a
/// source has something for it.
class Outputs {
 public:
  /// Once `stop` is requested, nothing waits long for a server or a pipe.
  Outputs(OutputPlan plan, const StageTree& tree, std::stop_token stop);
  ~Outputs();

  const OutputPlan& plan() const { return plan_; }
  const std::vector<SinkSpec>& specs() const { return plan_.specs(); }

  // Any thread may call these.

  /// Opens the shared files that are appended to, so that they are locked before any source writes.
  void start();
  /// For a source that joins the run, before its sinks are opened: see OutputPlan.
  void admit(Source& source, std::span<const RuleConfig> own_rules = {}) {
    plan_.admit(source, own_rules);
  }
  /// For any source that leaves it, once its sinks are gone.
  void forget(const Source& source) { plan_.forget(source); }
  /// The source must outlive the sink.
  std::unique_ptr<Sink> open(const SinkSpec& spec, const OpenSource& source);
  /// For a target's pattern, or that of a snapshot or a best crop.
  std::shared_ptr<OutputMonitor> monitor(const std::string& pattern);
  ImageOutput::Options image_options(const std::string& pattern, const OpenSource& source);

  /// Whether the run has or may get a live source.
  bool is_live() const { return plan_.serves_cameras() || has_had_live_source_; }
  /// The text files that are appended to are closed and opened again by their names.
  void reopen_text_files() { ++*reopenings_; }
  /// The brokers and RTSP servers first, then the files, and then the events' pictures.
  std::vector<OutputSummary> summaries() const;

  /// Completes the files and the deliveries that sources share, once all the sinks have finished.
  /// Throws the first error by which any output has lost results, unless a live run was stopped:
  /// that is how such a run ends, and the error may be months old.
  void finish();

 private:
  IfExists if_exists(const OpenSource& source) const;
  std::unique_ptr<Sink> open_video(const SinkSpec& spec, const OpenSource& source);
  std::unique_ptr<OutputQueue> open_lines(const SinkSpec& spec, const std::string& path,
                                          IfExists if_exists, std::stop_token stop);
  std::shared_ptr<OutputQueue> shared_file(const SinkSpec& spec, bool is_live);
  std::vector<std::shared_ptr<OutputMonitor>> monitors() const;

  OutputPlan plan_;
  std::stop_token stop_;
  std::vector<std::string> tracked_stages_;
  std::atomic<bool> has_had_live_source_ = false;
  std::shared_ptr<std::atomic<int>> reopenings_ = std::make_shared<std::atomic<int>>();
  // The maps go by the pattern of their target.
  std::map<std::string, std::unique_ptr<Publisher>> brokers_;
  std::map<std::string, std::unique_ptr<RtspServer>> rtsp_servers_;

  mutable std::mutex monitors_mutex_;
  std::vector<std::shared_ptr<OutputMonitor>> monitors_;
  std::mutex files_mutex_;
  std::map<std::string, std::shared_ptr<OutputQueue>> shared_files_;
};

}  // namespace framejet
