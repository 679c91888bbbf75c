#include "server/status_json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text/strings.hpp"
#include "config/yaml_node.hpp"
#include "framejet/config_text.hpp"
#include "framejet/json.hpp"
#include "server/events/event_json.hpp"

namespace framejet {
namespace {

using Json = nlohmann::ordered_json;

std::string compact(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void set_if_known(Json& json, const char* key, std::optional<double> number) {
  if (number) {
    json[key] = *number;
  }
}

Json describe_rule(const RuleConfig& rule, std::span<const RuleSummary> counts) {
  Json json;
  json["name"] = rule.name;
  for (const Position& point : rule.line.empty() ? rule.zone : rule.line) {
    json[rule.line.empty() ? "zone" : "line"].push_back(Json::array({point.x, point.y}));
  }
  for (const RuleSummary& count : counts) {
    if (count.name == rule.name) {
      json["in"] = count.in;
      json["out"] = count.out;
    }
  }
  return json;
}

Json describe_sources(std::span<const SourceStatus> sources) {
  Json list = Json::array();
  for (const SourceStatus& source : sources) {
    Json& json = list.emplace_back();
    json["name"] = source.summary.name;
    json["uri"] = source.uri;
    json["state"] = to_string(source.state);
    if (!source.summary.error.empty()) {
      json["error"] = source.summary.error;
    }
    json["live"] = source.is_live;
    json["priority"] = source.priority;
    json["device"] = source.device;
    json["hardware_decoding"] = source.summary.hardware_decoding;
    json["width"] = source.width;
    json["height"] = source.height;
    json["fps"] = source.fps;
    json["frames"] = source.summary.frames;
    json["dropped_frames"] = source.summary.dropped_frames;
    json["skipped_frames"] = source.summary.skipped_frames;
    json["damaged_frames"] = source.summary.damaged_frames;
    json["reconnections"] = source.summary.reconnections;
    json["events"] = source.events;
    json["rules"] = Json::array();
    for (const RuleConfig& rule : source.rules) {
      json["rules"].push_back(describe_rule(rule, source.summary.rules));
    }
  }
  return list;
}

Json describe_event(const store::StoredEvent& event) {
  Json json = Json::parse(event.record);
  if (!event.files.clip.empty()) {
    json["clip"] = event.files.clip;
    json["clip_time"] = event.clip_time;
  } else if (event.awaits_clip) {
    json["clip_pending"] = true;
  }
  json["files"] = Json::array();
  for (const EventFileKind& kind : kEventFileKinds) {
    if (!(event.files.*kind.path).empty()) {
      json["files"].push_back(kind.name);
    }
  }
  return json;
}

}  // namespace

HttpResponse sources_of(const Status& status) {
  return {compact(describe_sources(status.sources))};
}

HttpResponse rules_of(std::span<const RuleConfig> rules) {
  return {'[' + join(rules, ",", [](const RuleConfig& rule) { return to_json(rule); }) + ']'};
}

HttpResponse status_of(const StatusReport& report) {
  const Status& status = report.status;
  Json json;
  json["seconds"] = status.seconds;
  json["stopping"] = status.is_stopping;
  json["sources"] = describe_sources(status.sources);
  for (const char* list : {"stages", "outputs", "devices", "events"}) {
    json[list] = Json::array();
  }
  for (const StageStatus& stage : status.stages) {
    Json& entry = json["stages"].emplace_back();
    entry["name"] = stage.name;
    entry["device"] = stage.device;
  }
  for (const OutputSummary& output : status.outputs) {
    Json& entry = json["outputs"].emplace_back();
    entry["name"] = output.name;
    entry["connected"] = output.connected;
    entry["sent"] = output.sent;
    entry["lost"] = output.lost;
    entry["waiting"] = output.waiting;
    if (!output.error.empty()) {
      entry["error"] = output.error;
    }
  }
  for (const cuda::Sensor& sensor : report.sensors) {
    Json& entry = json["devices"].emplace_back();
    entry["name"] = sensor.device;
    set_if_known(entry, "watts", sensor.read(cuda::Quantity::kWatts));
    set_if_known(entry, "celsius", sensor.read(cuda::Quantity::kCelsius));
    set_if_known(entry, "load", sensor.read(cuda::Quantity::kLoad));
  }
  for (const Event& event : status.recent_events) {
    json["events"].push_back(Json::parse(to_json(event)));
  }
  json["level"] = report.level;
  return {compact(json)};
}

HttpResponse health_of(const Status& status) {
  if (status.is_stopping) {
    return {.body = entry_json("error", "the run is stopping"), .status = HttpStatus::kUnavailable};
  }
  const auto failing = std::ranges::count_if(
      status.outputs, [](const OutputSummary& output) { return !output.error.empty(); });
  Json json;
  if (failing > 0) {
    json["error"] = fmt::format("{} of {} outputs are failing or stalled: see /status", failing,
                                status.outputs.size());
  } else {
    json["status"] = "ok";
  }
  const auto add = [&](const char* name, std::int64_t count) {
    if (count > 0) {
      json[name] = json.value(name, std::int64_t{0}) + count;
    }
  };
  for (const OutputSummary& output : status.outputs) {
    add("lost", output.lost);
  }
  for (const SourceStatus& source : status.sources) {
    add("sources_down", source.state == SourceStatus::State::kDown ? 1 : 0);
    add("sources_failed", source.state == SourceStatus::State::kFailed ? 1 : 0);
  }
  return {.body = compact(json),
          .status = failing > 0 ? HttpStatus::kUnavailable : HttpStatus::kOk};
}

std::string event_json(const store::StoredEvent& event) { return compact(describe_event(event)); }

std::string page_json(const store::EventPage& page) {
  Json json;
  json["events"] = Json::array();
  for (const store::StoredEvent& event : page.events) {
    json["events"].push_back(describe_event(event));
  }
  json["next"] = page.next.empty() ? Json() : Json(page.next);
  return compact(json);
}

std::string counts_json(const store::CountsByRule& counts, std::span<const UtcTime> edges) {
  Json json;
  json["counts"] = Json::array();
  for (const auto& [rule, numbers] : counts) {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (numbers[i] > 0) {
        json["counts"].push_back(
            {{"start", utc_text(edges[i])}, {"rule", rule}, {"count", numbers[i]}});
      }
    }
  }
  return compact(json);
}

std::string summary_json(const store::FilterValues& values, bool is_stored, bool is_live) {
  Json json = {{"live", is_live},       {"stored", is_stored},     {"sources", values.sources},
               {"rules", values.rules}, {"labels", values.labels}, {"types", values.types}};
  if (values.oldest && values.newest) {
    json["oldest"] = utc_text(*values.oldest);
    json["newest"] = utc_text(*values.newest);
  }
  return compact(json);
}

std::string entry_json(const std::string& key, const std::string& text) {
  Json json;
  json[key] = text;
  return compact(json);
}

std::string json_as_yaml(const std::string& json) {
  // dump() is recursive, so deep nesting would overflow the stack.
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kMaxYamlDepth) {
      throw ConfigError("the nesting is deeper than the limit of {}", kMaxYamlDepth);
    }
    return true;
  };
  try {
    return compact(Json::parse(json, limit_depth));
  } catch (const Json::parse_error& error) {
    throw ConfigError("this is not valid JSON, at byte {}", error.byte);
  } catch (const Json::out_of_range&) {
    throw ConfigError("a number is out of range");
  }
}

}  // namespace framejet
