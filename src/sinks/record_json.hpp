#pragma once

// The parts of a JSON record that other formats hold too.

#include <string_view>

#include "framejet/results.hpp"
#include "tasks/json_writer.hpp"

namespace framejet {

/// Writes the member `attributes` with its leading comma, or nothing if there are none.
void append_attributes(const Attributes& attributes, JsonWriter& out);
/// The same for `position` and `speed_kmh`.
void append_ground_fields(const Object& object, JsonWriter& out);

/// The text of a record's `source` and what follows it up to `frame`: see LineLayout::origin_of.
std::string_view origin_of_json(std::string_view line);
/// Whether a line is the start of a record that was cut short.
bool is_partial_json(std::string_view line);

}  // namespace framejet
