#pragma once

#include <list>

#include "sinks/publishing/endpoint.hpp"
#include "sinks/sink.hpp"

namespace framejet::test {

inline Endpoint endpoint_of(const OutputConfig& output) {
  return parse_endpoint(output, *find_sink_type(output.uri)->protocol);
}

/// Opens one output through the table, without a run.
class SingleOutput {
 public:
  explicit SingleOutput(const OutputConfig& config, const DeliveryPolicy& policy = {},
                        std::vector<std::string> tracked_stages = {})
      : plan_({.outputs = {config}}, {}), tracked_stages_(std::move(tracked_stages)) {
    const SinkSpec& spec = plan_.specs().front();
    output_ = spec.type->open(
        {spec, plan_, std::make_shared<OutputMonitor>(spec.pattern), policy, tracked_stages_});
  }

  /// The sink must not outlive this object.
  std::unique_ptr<Sink> open_sink(bool is_live = false, const std::string& name = "a",
                                  const std::shared_ptr<cuda::Gpu>& gpu = nullptr) {
    sources_.push_back({.media = {.files = {name}}, .name = name, .file_name = name});
    return output_->open_sink({sources_.back(), is_live, gpu});
  }
  void finish() { output_->finish(); }
  OutputSummary summary() const { return output_->own_summary().value(); }

 private:
  OutputPlan plan_;
  std::vector<std::string> tracked_stages_;
  std::list<Source> sources_;
  std::unique_ptr<Output> output_;
};

/// Writes `frame` without results, as if it were shown at `time` for `duration`.
inline void write_at(Sink& sink, Frame frame, double time, double duration) {
  frame.time = time;
  frame.duration = duration;
  const Size size = frame.picture.upright_size();
  sink.write({frame, {.width = size.width, .height = size.height}});
}

}  // namespace framejet::test
