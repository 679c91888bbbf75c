#include "server/events/event_routes.hpp"

#include <algorithm>
#include <cstring>

#include "base/text/strings.hpp"
#include "config/yaml_node.hpp"
#include "server/events/event_json.hpp"
#include "server/events/file_response.hpp"
#include "server/events/recent_events.hpp"
#include "sinks/event_words.hpp"

namespace framejet {
namespace {

constexpr int kDefaultPageEvents = 100;
constexpr int kMaxIntervals = 1000;
constexpr std::size_t kMaxSearchBytes = 256;

std::optional<UtcTime> time_asked_by(const HttpRequest& request, const std::string& name) {
  std::string text = request.parameter(name);
  if (text.empty()) {
    return std::nullopt;
  }
  // The plus of "2026-05-01T08:00+02:00" arrives as a space, unless the client has encoded it.
  if (text.find('T') != text.npos) {
    std::ranges::replace(text, ' ', '+');
  }
  try {
    return parse_date_time(text);
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", name, error.what());
  }
}

/// A parameter that is neither a filter nor in `known` is refused: ignoring a misspelt filter would
/// answer with all events.
store::EventFilter filter_asked_by(const HttpRequest& request,
                                   std::vector<std::string_view> known) {
  known.insert(known.begin(), {"since", "until", "source", "rule", "label", "type", "text"});
  for (const auto& [name, value] : request.query) {
    if (std::ranges::count(known, name) == 0) {
      throw ConfigError("unknown parameter '{}': use {}", name, join(known, ", "));
    }
  }
  store::EventFilter filter{.since = time_asked_by(request, "since"),
                            .until = time_asked_by(request, "until"),
                            .source = request.parameter("source"),
                            .rule = request.parameter("rule"),
                            .label = request.parameter("label"),
                            .type = request.parameter("type"),
                            .text = request.parameter("text")};
  if (!filter.type.empty() && std::ranges::count(kEventTypeWords, filter.type) == 0) {
    throw ConfigError("'type' must be one of {}", join(kEventTypeWords, ", "));
  }
  if (filter.text.size() > kMaxSearchBytes) {
    throw ConfigError("'text' may have at most {} bytes", kMaxSearchBytes);
  }
  if (filter.since && filter.until && *filter.until < *filter.since) {
    throw ConfigError("'until' is before 'since'");
  }
  return filter;
}

/// The edges of intervals of `every` that cover the filter's span. One of them is on `origin`.
std::vector<UtcTime> edges_asked_by(const HttpRequest& request, const store::EventFilter& filter) {
  if (!filter.since || !filter.until || request.parameter("every").empty()) {
    throw ConfigError("give 'since', 'until' and 'every', as in every=15m");
  }
  constexpr double kMaxSeconds = 100 * 366 * 86'400.0;
  const YamlNode length{.kind = YamlNode::Kind::kText, .value = request.parameter("every")};
  if (length.seconds() < 1 || length.seconds() > kMaxSeconds) {
    throw ConfigError("'every' must be from a second to 100 years");
  }
  const auto every = seconds_after({}, length.seconds()).time_since_epoch();
  const UtcTime origin = time_asked_by(request, "origin").value_or(*filter.since);
  std::vector edges{*filter.since - ((*filter.since - origin) % every + every) % every};
  while (edges.back() < *filter.until) {
    if (std::ssize(edges) > kMaxIntervals) {
      throw ConfigError("that is over {} intervals: make 'every' longer", kMaxIntervals);
    }
    edges.push_back(edges.back() + every);
  }
  return edges;
}

}  // namespace

template <typename Use>
auto EventRoutes::read(const Use& use) const {
  if (store_.empty()) {
    RecentEvents recent(run_.status().recent_events);
    return use(recent);
  }
  store::EventReader reader(store_);
  return use(reader);
}

HttpResponse EventRoutes::list(const HttpRequest& request) const {
  const store::EventFilter filter = filter_asked_by(request, {"limit", "after"});
  const std::string text = request.parameter("limit");
  const int limit = text.empty() ? kDefaultPageEvents : parse_integer<int>(text).value_or(0);
  if (limit < 1 || limit > store::kMaxPageEvents) {
    throw ConfigError("'limit' must be from 1 to {}", store::kMaxPageEvents);
  }
  return {page_json(
      read([&](auto& reader) { return reader.page(filter, limit, request.parameter("after")); }))};
}

HttpResponse EventRoutes::counts(const HttpRequest& request) const {
  const store::EventFilter filter = filter_asked_by(request, {"every", "origin"});
  const std::vector<UtcTime> edges = edges_asked_by(request, filter);
  return {counts_json(read([&](auto& reader) { return reader.counts(filter, edges); }), edges)};
}

HttpResponse EventRoutes::summary() const {
  const store::FilterValues values = read([](auto& reader) { return reader.filter_values(); });
  return {summary_json(values, /*is_stored=*/!store_.empty(), is_live_)};
}

HttpResponse EventRoutes::event(const HttpRequest& request) const {
  const std::string rest = request.path.substr(std::strlen("/events/"));
  const std::string id = rest.substr(0, rest.find('/'));
  const auto event = read([&](auto& reader) { return reader.find(id); });
  if (!event) {
    throw HttpError(HttpStatus::kNotFound, "there is no event with this id, or no longer");
  }
  if (id == rest) {
    return {event_json(*event)};
  }
  const std::string name = rest.substr(id.size() + 1);
  const auto* kind = std::ranges::find(kEventFileKinds, name, &EventFileKind::name);
  if (kind == std::end(kEventFileKinds)) {
    throw HttpError(HttpStatus::kNotFound, "an event's files are {}",
                    join(kEventFileKinds, ", ", &EventFileKind::name));
  }
  if ((event->files.*kind->path).empty()) {
    throw HttpError(HttpStatus::kNotFound, "this event has no {}", name);
  }
  return file_response(event->files.*kind->path, request);
}

}  // namespace framejet
