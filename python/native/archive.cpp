// Bindings for framejet.cluster: checks of file names and configurations.

#include <algorithm>

#include "framejet/config.hpp"
#include "framejet/file_names.hpp"
#include "framejet/redact.hpp"
#include "text.hpp"

namespace framejet::python {
namespace {

bool names_sources(const PipelineConfig& config) {
  const auto has_sources = [](const auto& part) { return !part.sources.empty(); };
  const auto has_target_for_one = [](const StageConfig& stage) {
    return std::ranges::any_of(stage.start, [](const auto& one) { return !one.source.empty(); });
  };
  return std::ranges::any_of(config.stages, has_sources) ||
         std::ranges::any_of(config.rules, has_sources) ||
         std::ranges::any_of(config.stages, has_target_for_one);
}

}  // namespace

void bind_archive(nb::module_& module) {
  module.def("is_video_name", [](const Text& path) { return is_video_name(path.bytes); });
  module.def("redact_location", [](const Text& path) { return Text{redact_location(path.bytes)}; });
  module.def("names_sources", &names_sources, "Whether a part of it is only for certain sources.");
  module.def("has_server",
             [](const PipelineConfig& config) { return !config.server.listen.empty(); });
}

}  // namespace framejet::python
