#include "sinks/outputs.hpp"

#include <algorithm>
#include <functional>

#include "base/log_waiting.hpp"
#include "framejet/error.hpp"
#include "sinks/brokers/broker.hpp"
#include "sinks/brokers/rtsp_server.hpp"
#include "sinks/pictures/video_output.hpp"

namespace framejet {
namespace {

std::string output_name(const std::string& pattern) {
  return pattern == kStandardOutput ? "standard output" : pattern;
}

}  // namespace

Outputs::Outputs(OutputPlan plan, const StageTree& tree, std::stop_token stop)
    : plan_(std::move(plan)), stop_(std::move(stop)) {
  for (const StageNode& node : tree.nodes()) {
    if (node.is_tracked() && node.input == nullptr) {
      tracked_stages_.push_back(node.name());
    }
  }
  const DeliveryPolicy policy{.serves_cameras = plan_.serves_cameras(), .stop = stop_};
  for (const SinkSpec& spec : specs()) {
    if (spec.kind == SinkSpec::Kind::kBroker) {
      brokers_[spec.pattern] = open_broker(parse_endpoint(spec.config), policy);
    } else if (spec.kind == SinkSpec::Kind::kStream) {
      rtsp_servers_[spec.pattern] =
          std::make_unique<RtspServer>(parse_endpoint(spec.config), policy);
    }
  }
  for (const bool is_on_disk : {false, true}) {
    for (const SinkSpec& spec : specs()) {
      if (spec.is_on_disk() == is_on_disk) {
        monitor(spec.pattern);
      }
    }
  }
}

Outputs::~Outputs() = default;

void Outputs::start() {
  if (plan_.serves_cameras()) {
    log::stop_waiting_for_reader();
  }
  for (const SinkSpec& spec : specs()) {
    if (plan_.keeps_results() && spec.is_text() && !spec.is_per_source()) {
      shared_file(spec, /*is_live=*/true);
    }
  }
}

std::unique_ptr<Sink> Outputs::open(const SinkSpec& spec, const OpenSource& source) {
  if (source.is_live) {
    has_had_live_source_ = true;
  }
  if (spec.kind == SinkSpec::Kind::kBroker) {
    return make_broker_sink(*brokers_.at(spec.pattern), spec.config, source.source, source.is_live);
  }
  if (spec.kind == SinkSpec::Kind::kStream) {
    RtspServer& server = *rtsp_servers_.at(spec.pattern);
    return make_video_sink(
        server.open_stream(plan_.stream_name(source.source), source.is_live, source.gpu),
        source.gpu);
  }
  if (spec.kind == SinkSpec::Kind::kImages) {
    const bool replaces = if_exists(source) == IfExists::kReplace;
    const auto path_for = [this, &spec, &of = source.source, replaces](const Frame& frame) {
      std::string image = plan_.image_path(spec, of, frame);
      if (replaces) {
        plan_.check_image(image);
      }
      return image;
    };
    return make_image_sink(image_options(spec.pattern, source), path_for, source.gpu);
  }
  if (spec.kind == SinkSpec::Kind::kVideo) {
    return open_video(spec, source);
  }
  LineAccess access{
      .owns_file = spec.is_per_source(), .is_live = source.is_live, .stop = source.stop};
  access.file = access.owns_file ? open_lines(spec, OutputPlan::path(spec, source.source),
                                              if_exists(source), source.stop)
                                 : shared_file(spec, source.is_live);
  return spec.kind == SinkSpec::Kind::kMotText
             ? make_mot_sink(std::move(access), tracked_stages_)
             : make_json_sink(std::move(access), spec.config.send);
}

IfExists Outputs::if_exists(const OpenSource& source) const {
  return source.is_live || plan_.keeps_results_of(source.source) ? IfExists::kKeep
                                                                 : IfExists::kReplace;
}

std::unique_ptr<Sink> Outputs::open_video(const SinkSpec& spec, const OpenSource& source) {
  constexpr double kLiveSegmentSeconds = 3600;
  const VideoRecorder::Options options{.path = OutputPlan::path(spec, source.source),
                                       .if_exists = if_exists(source),
                                       .is_live = source.is_live,
                                       .segment_seconds = spec.config.segment_seconds.value_or(
                                           source.is_live ? kLiveSegmentSeconds : 0),
                                       .gpu = source.gpu,
                                       .stop = source.stop,
                                       .check_segment = plan_.overwrite_check()};
  return make_video_sink(open_video_output(options, monitor(spec.pattern)), source.gpu);
}

std::unique_ptr<OutputQueue> Outputs::open_lines(const SinkSpec& spec, const std::string& path,
                                                 IfExists if_exists, std::stop_token stop) {
  using Format = LineFileOptions::Format;
  return open_line_file(
      {.path = path,
       .format = spec.kind == SinkSpec::Kind::kMotText ? Format::kMot : Format::kJson,
       .if_exists = if_exists,
       .monitor = monitor(spec.pattern),
       .stop = std::move(stop),
       .reopenings = reopenings_});
}

std::shared_ptr<OutputQueue> Outputs::shared_file(const SinkSpec& spec, bool is_live) {
  const std::scoped_lock lock(files_mutex_);
  if (!shared_files_.contains(spec.pattern)) {
    const bool appends = is_live || plan_.keeps_results();
    shared_files_.emplace(
        spec.pattern,
        open_lines(spec, spec.pattern, appends ? IfExists::kKeep : IfExists::kReplace, stop_));
  }
  return shared_files_.at(spec.pattern);
}

ImageOutput::Options Outputs::image_options(const std::string& pattern, const OpenSource& source) {
  return {.monitor = monitor(pattern),
          .if_exists = if_exists(source),
          .is_live = source.is_live,
          .stop = source.stop};
}

std::shared_ptr<OutputMonitor> Outputs::monitor(const std::string& pattern) {
  const std::string name = output_name(pattern);
  const std::scoped_lock lock(monitors_mutex_);
  const auto found = std::ranges::find(monitors_, name, &OutputMonitor::name);
  return found != monitors_.end() ? *found
                                  : monitors_.emplace_back(std::make_shared<OutputMonitor>(name));
}

std::vector<std::shared_ptr<OutputMonitor>> Outputs::monitors() const {
  const std::scoped_lock lock(monitors_mutex_);
  return monitors_;
}

std::vector<OutputSummary> Outputs::summaries() const {
  std::vector<OutputSummary> all;
  for (const std::shared_ptr<OutputMonitor>& monitor : monitors()) {
    OutputSummary& summary = all.emplace_back(monitor->summary());
    // A server counts for itself, but not what came after a source had given it up.
    const auto count_in = [&](const auto& servers) {
      if (const auto server = servers.find(monitor->name()); server != servers.end()) {
        const OutputSummary given_up = std::exchange(summary, server->second->summary());
        summary.lost += given_up.lost;
        summary.error = given_up.error.empty() ? summary.error : given_up.error;
      }
    };
    count_in(brokers_);
    count_in(rtsp_servers_);
  }
  return all;
}

void Outputs::finish() {
  const auto files = std::exchange(shared_files_, {});
  for (const auto& [url, broker] : brokers_) {
    broker->close();
  }
  for (const auto& [path, file] : files) {
    file->close();
  }
  const auto finish_all = [&](const auto& outputs) {
    for (const auto& [pattern, output] : outputs) {
      try {
        output->finish();
      } catch (const std::exception& error) {  // One that fails must not cut the others short.
        monitor(pattern)->note_failure(error.what());
      }
    }
  };
  finish_all(files);
  finish_all(brokers_);
  finish_all(rtsp_servers_);

  std::string failure;
  for (const std::shared_ptr<OutputMonitor>& monitor : monitors()) {
    monitor->close();
    failure = failure.empty() ? monitor->first_failure() : failure;
  }
  const bool is_service = has_had_live_source_ || plan_.has_server();
  if (!failure.empty() && !(is_service && stop_.stop_requested())) {
    throw OutputError("{}", failure);
  }
}

}  // namespace framejet
