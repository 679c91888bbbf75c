#pragma once

#include <functional>

#include "sinks/sink.hpp"

namespace framejet {

struct LineFormat {
  std::function<std::string(const FrameResult&)> frame;
  std::string (*event)(const Event&) = nullptr;  ///< Null if the format has no events.
  /// Recognises a last line that a crash has cut short, which is removed before appending.
  bool (*is_partial_record)(std::string_view line) = nullptr;
};

/// Opens a text output: one file that all sources share, or with `{source}` a file for each.
std::unique_ptr<Output> open_line_output(OutputContext context, LineFormat format);

}  // namespace framejet
