#pragma once

#include <span>
#include <string>
#include <string_view>

#include "store/event_reader.hpp"

// The bodies of the answers below /events. They are defined in server/status_json.cpp.

namespace framejet {

struct EventFileKind {
  std::string_view name;  ///< In an event's `files`, and in /events/ID/NAME.
  std::string store::EventFiles::*path;
};

inline constexpr EventFileKind kEventFileKinds[] = {{"thumbnail", &store::EventFiles::thumbnail},
                                                    {"image", &store::EventFiles::image},
                                                    {"clip", &store::EventFiles::clip},
                                                    {"boxes", &store::EventFiles::clip_boxes}};

std::string event_json(const store::StoredEvent& event);
std::string page_json(const store::EventPage& page);
std::string counts_json(const store::CountsByRule& counts, std::span<const UtcTime> edges);
std::string summary_json(const store::FilterValues& values, bool is_stored, bool is_live);

}  // namespace framejet
