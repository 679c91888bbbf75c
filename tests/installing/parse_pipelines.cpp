// For each pipeline file that standard input names, prints one line: "ok", or why it is refused.
// With an argument it lists the formats, which only a model that is being opened is checked for.

#include <iostream>

#include "config/validation.hpp"
#include "framejet/error.hpp"
#include "tasks/task_table.hpp"

namespace {

/// A file may leave sources and models to the command line.
void check_file(const std::string& path) {
  framejet::PipelineConfig config = framejet::load_pipeline(path);
  config.server.listen = "0";
  config.stages.resize(std::max<std::size_t>(config.stages.size(), 1));
  for (framejet::StageConfig& stage : config.stages) {
    stage.model = "model.onnx";
  }
  framejet::check_config(config);
}

void list_formats() {
  for (const framejet::Format& format : framejet::all_formats()) {
    std::cout << format.name << '\n';
  }
}

}  // namespace

int main(int argc, char** /*argv*/) {
  if (argc > 1) {
    list_formats();
    return 0;
  }
  for (std::string path; std::getline(std::cin, path);) {
    try {
      check_file(path);
      std::cout << "ok\n";
    } catch (const framejet::Error& error) {
      std::cout << error.what() << '\n';
    }
  }
}
