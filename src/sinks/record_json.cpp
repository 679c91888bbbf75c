#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "framejet/json.hpp"
#include "sinks/event_words.hpp"

namespace framejet {
namespace {

/// Appends to a record. Building a tree for each of thousands of frames a second would cost more
/// than tracking them.
class RecordText {
 public:
  explicit RecordText(std::size_t expected_bytes) { text_.reserve(expected_bytes); }

  std::string take() { return std::move(text_); }

  std::size_t size() const { return text_.size(); }

  void raw(std::string_view json) { text_ += json; }

  /// Makes an object of the members from `start` on, each of which begins with a comma.
  void enclose_from(std::size_t start) { text_.replace(start, 1, "{").append("}"); }

  void string_if_any(std::string_view before, std::string_view value) {
    if (!value.empty()) {
      string(before, value);
    }
  }

  void string(std::string_view before, std::string_view value) {
    text_ += before;
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(value, is_plain)) {
      text_.append(1, '"').append(value).append(1, '"');
    } else {
      using Json = nlohmann::ordered_json;
      text_ += Json(value).dump(-1, ' ', false, Json::error_handler_t::replace);
    }
  }

  void integer(std::string_view before, std::int64_t value) {
    char digits[24];
    text_.append(before).append(digits, std::to_chars(digits, std::end(digits), value).ptr);
  }

  void exact(float value) {
    char digits[24];
    text_ += std::isfinite(value)
                 ? std::string_view(digits, std::to_chars(digits, std::end(digits), value).ptr)
                 : "null";
  }

  /// Rounded to `decimals`, without the zeros that end it.
  void real(std::string_view before, double value, int decimals) {
    text_ += before;
    char digits[64];
    auto [end, error] =
        std::to_chars(digits, std::end(digits), value, std::chars_format::fixed, decimals);
    if (!std::isfinite(value) || error != std::errc()) {
      text_ += "null";
      return;
    }
    while (end[-1] == '0' && end[-2] != '.') {
      --end;
    }
    text_.append(digits, end);
  }

 private:
  std::string text_;
};

/// Leaves out an empty list.
template <typename Items, typename Append>
void append_list(std::string_view before, const Items& items, RecordText& out, Append append) {
  for (const auto& item : items) {
    out.raw(&item == items.data() ? before : ",");
    append(item, out);
  }
  out.raw(items.empty() ? "" : "]");
}

void append_keypoints(const std::vector<Keypoint>& keypoints, RecordText& out) {
  append_list(R"(,"keypoints":[)", keypoints, out, [](const Keypoint& point, RecordText& text) {
    text.real("[", point.x, 2);
    text.real(",", point.y, 2);
    text.real(",", point.score, 4);
    text.raw("]");
  });
}

void append_attribute(const Attribute& attribute, RecordText& out) {
  const std::size_t start = out.size();
  if (attribute.class_id) {
    out.integer(R"(,"class":)", *attribute.class_id);
  }
  out.string_if_any(R"(,"label":)", attribute.label);
  if (attribute.text) {
    out.string(R"(,"text":)", *attribute.text);
  }
  if (attribute.score) {
    out.real(R"(,"score":)", *attribute.score, 4);
  }
  append_keypoints(attribute.keypoints, out);
  append_list(R"(,"embedding":[)", attribute.embedding, out,
              [](float value, RecordText& text) { text.real("", value, 4); });
  append_list(R"(,"values":[)", attribute.values, out,
              [](float value, RecordText& text) { text.exact(value); });
  out.enclose_from(start);
}

/// Leaves out an empty mapping.
template <typename Value, typename Append>
void append_mapping(std::string_view before, const std::map<std::string, Value>& entries,
                    RecordText& out, Append append) {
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

void append_object(const Object& object, RecordText& out) {
  out.string(R"({"stage":)", object.stage);
  out.integer(R"(,"class":)", object.class_id);
  out.string_if_any(R"(,"label":)", object.label);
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
  append_keypoints(object.keypoints, out);
  append_mapping(R"(,"attributes":)", object.attributes, out, append_attribute);
  append_list(R"(,"children":[)", object.children, out, append_object);
  out.raw("}");
}

}  // namespace

std::string to_json(const FrameResult& result) {
  RecordText out(256 + 128 * result.objects.size());
  out.string(R"({"kind":"frame","source":)", result.source);
  out.string_if_any(R"(,"file":)", result.file);
  if (result.page) {
    out.integer(R"(,"page":)", *result.page);
  }
  out.integer(R"(,"frame":)", result.frame);
  out.real(R"(,"time":)", result.time, 6);
  out.string_if_any(R"(,"timestamp":)", result.timestamp);
  out.integer(R"(,"width":)", result.width);
  out.integer(R"(,"height":)", result.height);
  out.raw(result.objects.empty() ? R"(,"objects":[])" : "");
  append_list(R"(,"objects":[)", result.objects, out, append_object);
  append_mapping(R"(,"attributes":)", result.attributes, out, append_attribute);
  append_list(R"(,"skipped":[)", result.skipped, out,
              [](const std::string& stage, RecordText& text) { text.string("", stage); });
  out.raw("}");
  return out.take();
}

std::string to_json(const Event& event) {
  RecordText out(512);
  out.string(R"({"kind":"event","id":)", event.id);
  out.string(R"(,"source":)", event.source);
  out.integer(R"(,"frame":)", event.frame);
  out.real(R"(,"time":)", event.time, 6);
  out.string(R"(,"timestamp":)", event.timestamp);
  out.string(R"(,"type":)", kEventTypeWords[static_cast<int>(event.type)]);
  out.string_if_any(R"(,"rule":)", event.rule);
  if (event.direction) {
    out.string(R"(,"direction":)", kDirectionWords[static_cast<int>(*event.direction)]);
  }
  if (event.seconds) {
    out.real(R"(,"seconds":)", *event.seconds, 6);
  }
  if (event.count) {
    out.integer(R"(,"count":)", *event.count);
  }
  append_mapping(R"(,"counts":)", event.counts, out,
                 [](std::int64_t count, RecordText& text) { text.integer("", count); });
  if (event.object) {
    out.raw(R"(,"object":)");
    append_object(*event.object, out);
  }
  out.string_if_any(R"(,"image":)", event.image);
  out.string_if_any(R"(,"reason":)", event.reason);
  out.raw("}");
  return out.take();
}

}  // namespace framejet
