#include <nlohmann/json.hpp>

#include "framejet/json.hpp"
#include "sinks/files/line_output.hpp"

namespace framejet {

std::unique_ptr<Output> open_json_lines(OutputContext context) {
  const auto is_partial = [](std::string_view line) {
    return line.starts_with('{') && !nlohmann::json::accept(line);
  };
  return open_line_output(std::move(context),
                          {.frame = [](const FrameResult& frame) { return to_json(frame) + '\n'; },
                           .event = [](const Event& event) { return to_json(event) + '\n'; },
                           .is_partial_record = is_partial});
}

}  // namespace framejet
