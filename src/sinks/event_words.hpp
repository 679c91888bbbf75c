#pragma once

#include <string_view>

namespace framejet {

// The names in JSON records and the pipeline file, in the order of Event's enumerations.
inline constexpr std::string_view kEventTypeWords[] = {
    "crossed", "entered", "left", "occupancy", "triggered", "cleared", "ended", "down", "up"};
inline constexpr std::string_view kDirectionWords[] = {"in", "out"};

}  // namespace framejet
