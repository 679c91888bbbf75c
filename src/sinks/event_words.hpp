#pragma once

#include <string_view>

namespace framejet {

// As records and the pipeline file spell them, in the order of Event's enumerations.
inline constexpr std::string_view kEventTypeWords[] = {
    "crossed", "entered", "left", "occupancy", "triggered", "cleared", "ended", "down", "up"};
inline constexpr std::string_view kDirectionWords[] = {"in", "out"};

}  // namespace framejet
