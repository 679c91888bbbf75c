#include "server/events/recent_events.hpp"

#include <algorithm>
#include <set>

#include "base/text/comparable.hpp"
#include "sinks/store/event_store.hpp"

namespace framejet {
namespace {

bool meets(const store::NewEvent& row, const store::EventFilter& filter) {
  const auto is = [](const std::string& name, const std::string& wanted) {
    return wanted.empty() || name == wanted;
  };
  const std::string part = comparable_text(filter.text);
  const auto has_part = [&](const std::string& text) {
    return comparable_text(text).find(part) != std::string::npos;
  };
  return (!filter.since || row.at >= *filter.since) && (!filter.until || row.at < *filter.until) &&
         is(row.source, filter.source) && is(row.rule, filter.rule) &&
         is(row.label, filter.label) && is(row.type, filter.type) &&
         (part.empty() || std::ranges::any_of(row.texts, has_part));
}

/// It has no files: only those that a store lists are served.
store::StoredEvent as_stored(const store::NewEvent& row) {
  return {.id = row.id, .at = row.at, .record = row.record};
}

}  // namespace

RecentEvents::RecentEvents(std::span<const Event> events) {
  std::transform(events.rbegin(), events.rend(), std::back_inserter(rows_), row_for);
  std::ranges::stable_sort(rows_, std::greater(), &store::NewEvent::at);
}

store::EventPage RecentEvents::page(const store::EventFilter& filter, int limit,
                                    const std::string& after) const {
  store::EventPage page;
  bool has_begun = after.empty();
  for (const store::NewEvent& row : rows_) {
    if (has_begun && meets(row, filter)) {
      if (std::ssize(page.events) == limit) {
        page.next = page.events.back().id;
        break;
      }
      page.events.push_back(as_stored(row));
    }
    has_begun = has_begun || row.id == after;
  }
  return page;
}

std::optional<store::StoredEvent> RecentEvents::find(const std::string& id) const {
  const auto found = std::ranges::find(rows_, id, &store::NewEvent::id);
  return found != rows_.end() ? std::optional(as_stored(*found)) : std::nullopt;
}

store::CountsByRule RecentEvents::counts(const store::EventFilter& filter,
                                         std::span<const UtcTime> edges) const {
  store::CountsByRule counts;
  for (const store::NewEvent& row : rows_) {
    const auto end = std::ranges::upper_bound(edges, row.at);
    if (end != edges.begin() && end != edges.end() && meets(row, filter)) {
      ++counts.try_emplace(row.rule, edges.size() - 1).first->second[end - edges.begin() - 1];
    }
  }
  return counts;
}

store::FilterValues RecentEvents::filter_values() const {
  if (rows_.empty()) {
    return {};
  }
  const auto values_of = [&](std::string store::NewEvent::*member) {
    std::set<std::string> values;
    for (const store::NewEvent& row : rows_) {
      values.insert(row.*member);
    }
    values.erase("");
    return std::vector(values.begin(), values.end());
  };
  return {.sources = values_of(&store::NewEvent::source),
          .rules = values_of(&store::NewEvent::rule),
          .labels = values_of(&store::NewEvent::label),
          .types = values_of(&store::NewEvent::type),
          .oldest = rows_.back().at,
          .newest = rows_.front().at};
}

}  // namespace framejet
