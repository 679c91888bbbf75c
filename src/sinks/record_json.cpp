#include "sinks/record_json.hpp"

#include "framejet/json.hpp"
#include "sinks/event_words.hpp"
#include "tasks/json_writer.hpp"
#include "tasks/task_table.hpp"

namespace framejet {
namespace {

void append_string_if_any(JsonWriter& out, std::string_view before, std::string_view value) {
  if (!value.empty()) {
    out.string(before, value);
  }
}

/// Appends the JSON fields that only one kind of model gives an Object or an Attribute.
void append_task_fields(auto Task::*hook, const auto& result, JsonWriter& out) {
  for (const Task* task : all_tasks()) {
    if (task->*hook != nullptr) {
      (task->*hook)(result, out);
    }
  }
}

void append_attribute(const Attribute& attribute, JsonWriter& out) {
  const std::size_t start = out.size();
  if (attribute.class_id) {
    out.integer(R"(,"class":)", *attribute.class_id);
  }
  append_string_if_any(out, R"(,"label":)", attribute.label);
  if (attribute.text) {
    out.string(R"(,"text":)", *attribute.text);
  }
  if (attribute.score) {
    out.real(R"(,"score":)", *attribute.score, 4);
  }
  append_task_fields(&Task::write_attribute, attribute, out);
  out.enclose_from(start);
}

template <typename Value, typename Append>
void append_mapping(std::string_view before, const std::map<std::string, Value>& entries,
                    JsonWriter& out, Append append) {
  if (entries.empty()) {
    return;
  }
  out.raw(before);
  const std::size_t start = out.size();
  for (const auto& [key, value] : entries) {
    out.string(",", key);
    out.raw(":");
    append(value, out);
  }
  out.enclose_from(start);
}

/// Several tasks and users' decoders give corners and masks, so no one task writes them.
void append_shape(const Object& object, JsonWriter& out) {
  if (object.corners) {
    out.list(R"(,"corners":[)", *object.corners, [&](const PointF& corner) {
      out.real("[", corner.x, 2);
      out.real(",", corner.y, 2);
      out.raw("]");
    });
  }
  if (object.mask) {
    out.raw(R"(,"mask":)");
    write_mask(*object.mask, out);
  }
}

void append_object(const Object& object, JsonWriter& out) {
  out.string(R"({"stage":)", object.stage);
  out.integer(R"(,"class":)", object.class_id);
  append_string_if_any(out, R"(,"label":)", object.label);
  out.real(R"(,"score":)", object.score, 4);
  out.real(R"(,"box":[)", object.box.x1, 2);
  out.real(",", object.box.y1, 2);
  out.real(",", object.box.x2, 2);
  out.real(",", object.box.y2, 2);
  out.raw("]");
  if (object.track) {
    out.integer(R"(,"track":)", *object.track);
  }
  if (object.state) {
    out.raw(object.state == TargetState::kLost ? R"(,"state":"lost")" : R"(,"state":"tracked")");
  }
  out.raw(object.estimated ? R"(,"estimated":true)" : "");
  append_shape(object, out);
  append_ground_fields(object, out);
  append_task_fields(&Task::write_object, object, out);
  append_mapping(R"(,"attributes":)", object.attributes, out, append_attribute);
  out.list(R"(,"children":[)", object.children,
           [&](const Object& one) { append_object(one, out); });
  out.raw("}");
}

}  // namespace

void append_ground_fields(const Object& object, JsonWriter& out) {
  if (object.position) {
    out.real(R"(,"position":[)", object.position->x, 3);
    out.real(",", object.position->y, 3);
    out.raw("]");
  }
  if (object.speed_kmh) {
    out.real(R"(,"speed_kmh":)", *object.speed_kmh, 2);
  }
}

void append_attributes(const Attributes& attributes, JsonWriter& out) {
  append_mapping(R"(,"attributes":)", attributes, out, append_attribute);
}

// Quotes within a string are escaped, so no name can hold either marker.
std::string_view origin_of_json(std::string_view line) {
  line = line.substr(0, line.find(R"(,"frame":)"));
  const std::size_t start = line.find(R"("source":)");
  return start != line.npos ? line.substr(start) : "";
}

std::string to_json(const FrameResult& result) {
  JsonWriter out(256 + 128 * result.objects.size());
  out.string(R"({"kind":"frame","source":)", result.source);
  append_string_if_any(out, R"(,"file":)", result.file);
  if (result.page) {
    out.integer(R"(,"page":)", *result.page);
  }
  out.integer(R"(,"frame":)", result.frame);
  out.real(R"(,"time":)", result.time, 6);
  append_string_if_any(out, R"(,"timestamp":)", result.timestamp);
  append_string_if_any(out, R"(,"recorded":)", result.recorded);
  out.integer(R"(,"width":)", result.width);
  out.integer(R"(,"height":)", result.height);
  out.raw(result.objects.empty() ? R"(,"objects":[])" : "");
  out.list(R"(,"objects":[)", result.objects, [&](const Object& one) { append_object(one, out); });
  append_mapping(R"(,"attributes":)", result.attributes, out, append_attribute);
  out.list(R"(,"skipped":[)", result.skipped,
           [&](const std::string& stage) { out.string("", stage); });
  out.raw("}");
  return out.take();
}

std::string to_json(const Event& event) {
  JsonWriter out(512);
  out.string(R"({"kind":"event","id":)", event.id);
  out.string(R"(,"source":)", event.source);
  out.integer(R"(,"frame":)", event.frame);
  out.real(R"(,"time":)", event.time, 6);
  out.string(R"(,"timestamp":)", event.timestamp);
  append_string_if_any(out, R"(,"recorded":)", event.recorded);
  out.string(R"(,"type":)", kEventTypeWords[static_cast<int>(event.type)]);
  append_string_if_any(out, R"(,"rule":)", event.rule);
  if (event.direction) {
    out.string(R"(,"direction":)", kDirectionWords[static_cast<int>(*event.direction)]);
  }
  if (event.seconds) {
    out.real(R"(,"seconds":)", *event.seconds, 6);
  }
  out.raw(event.interrupted ? R"(,"interrupted":true)" : "");
  if (event.count) {
    out.integer(R"(,"count":)", *event.count);
  }
  append_mapping(R"(,"counts":)", event.counts, out,
                 [](std::int64_t count, JsonWriter& text) { text.integer("", count); });
  if (event.object) {
    out.raw(R"(,"object":)");
    append_object(*event.object, out);
  }
  append_string_if_any(out, R"(,"image":)", event.image);
  if (!event.clip.empty()) {
    out.string(R"(,"clip":)", event.clip);
    out.real(R"(,"clip_time":)", event.clip_time, 4);
  }
  append_string_if_any(out, R"(,"reason":)", event.reason);
  out.raw("}");
  return out.take();
}

}  // namespace framejet
