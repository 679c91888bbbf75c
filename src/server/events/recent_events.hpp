#pragma once

#include <span>
#include <vector>

#include "framejet/results.hpp"
#include "store/event_writer.hpp"

namespace framejet {

/// Answers as a store::EventReader does, from the latest events of a run that has no store.
class RecentEvents {
 public:
  explicit RecentEvents(std::span<const Event> events);

  /// `after` is an event's id. Once that event is forgotten, so are all that are older.
  store::EventPage page(const store::EventFilter& filter, int limit,
                        const std::string& after) const;
  std::optional<store::StoredEvent> find(const std::string& id) const;
  store::CountsByRule counts(const store::EventFilter& filter,
                             std::span<const UtcTime> edges) const;
  store::FilterValues filter_values() const;

 private:
  std::vector<store::NewEvent> rows_;  ///< Newest first.
};

}  // namespace framejet
