#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "framejet/config_text.hpp"
#include "framejet/keys.hpp"
#include "text.hpp"

namespace framejet::python {
namespace {

std::vector<Text> files_of(const StageConfig& stage) {
  std::vector<Text> files{{stage.model}, {stage.labels}, {stage.engine.calibration}};
  std::ranges::transform(stage.engine.plugins, std::back_inserter(files),
                         [](const std::string& path) { return Text{path}; });
  std::erase_if(files, [](const Text& path) { return path.bytes.empty(); });
  return files;
}

std::vector<std::string> names_of_devices(const PipelineConfig& config) {
  std::vector<std::string> names(config.devices.size());
  std::ranges::transform(config.devices, names.begin(),
                         [](const Device& device) { return to_string(device); });
  return names;
}

void apply_keywords(PipelineConfig& config, const std::map<std::string, Text>& keywords) {
  OptionValues options;
  for (const auto& [keyword, json] : keywords) {
    options[keyword] = {json.bytes};
  }
  apply_options(config, options);
}

void bind_stage(nb::module_& module) {
  nb::class_<EngineOptions>(module, "EngineOptions").def_prop_ro("device", [](EngineOptions& self) {
    return to_string(self.device);
  });
  nb::class_<StageConfig>(module, "Stage")
      .def_prop_ro("name", [](const StageConfig& self) { return Text{self.name}; })
      .def_prop_ro("files", &files_of, "The files that the stage reads.")
      .def_ro("engine", &StageConfig::engine, nb::rv_policy::copy);
}

}  // namespace

void bind_config(nb::module_& module) {
  module.def("suggest_keyword", [](const Text& typed, const std::vector<std::string>& known) {
    return suggest_name(typed.bytes, known, Spelling::kKeyword);
  });
  bind_stage(module);
  nb::class_<PipelineConfig>(module, "Config")
      .def_static("load", [](const Text& path) { return load_pipeline(path.bytes); })
      .def_static("parse", [](const Text& yaml) { return parse_pipeline(yaml.bytes); })
      .def("apply_options", &apply_keywords, "Takes the value of each keyword as JSON.")
      .def("allow_late_targets",
           [](PipelineConfig& self) {
             for (StageConfig& stage : self.stages) {
               stage.starts_later = true;
             }
           })
      .def("set_stats", [](PipelineConfig& self, const Text& path) { self.stats = path.bytes; })
      .def_prop_ro("stages", [](const PipelineConfig& self) { return self.stages; })
      .def_prop_ro("devices", &names_of_devices, "The GPUs that the sources are spread over.")
      .def_ro("lockstep", &PipelineConfig::lockstep);
}

}  // namespace framejet::python
