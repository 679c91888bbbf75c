#include "framejet/json.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

namespace framejet {
namespace {

using OrderedJson = nlohmann::ordered_json;

std::string dump_json(const OrderedJson& value, int indent) {
  return value.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

/// Appends to a record. Building a tree for each of thousands of frames a second would cost more
/// than tracking them.
class RecordText {
 public:
  explicit RecordText(std::size_t expected_bytes) { text_.reserve(expected_bytes); }

  std::string take() { return std::move(text_); }

  void raw(std::string_view json) { text_ += json; }

  void string(std::string_view before, const std::string& value) {
    text_ += before;
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(value, is_plain)) {
      text_.append(1, '"').append(value).append(1, '"');
    } else {
      text_ += dump_json(value, -1);
    }
  }

  void integer(std::string_view before, std::int64_t value) {
    char digits[24];
    text_.append(before).append(digits, std::to_chars(digits, std::end(digits), value).ptr);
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

void append_object(const Object& object, RecordText& out) {
  out.string(R"({"stage":)", object.stage);
  out.integer(R"(,"class":)", object.class_id);
  if (!object.label.empty()) {
    out.string(R"(,"label":)", object.label);
  }
  out.real(R"(,"score":)", object.score, 4);
  out.real(R"(,"box":[)", object.box.x1, 2);
  out.real(",", object.box.y1, 2);
  out.real(",", object.box.x2, 2);
  out.real(",", object.box.y2, 2);
  out.raw("]");
  if (object.track) {
    out.integer(R"(,"track":)", *object.track);
  }
  out.raw("}");
}

}  // namespace

std::string to_json(const FrameResult& result) {
  RecordText out(256 + 128 * result.objects.size());
  out.string(R"({"kind":"frame","source":)", result.source);
  if (!result.file.empty()) {
    out.string(R"(,"file":)", result.file);
  }
  out.integer(R"(,"frame":)", result.frame);
  out.real(R"(,"time":)", result.time, 6);
  out.integer(R"(,"width":)", result.width);
  out.integer(R"(,"height":)", result.height);
  out.raw(R"(,"objects":[)");
  for (const Object& object : result.objects) {
    out.raw(&object == result.objects.data() ? "" : ",");
    append_object(object, out);
  }
  out.raw("]}");
  return out.take();
}

std::string to_json(const Summary& summary) {
  OrderedJson json;
  json["device"] = summary.device;
  json["frames"] = summary.frames;
  json["objects"] = summary.objects;
  json["stopped"] = summary.stopped;
  json["seconds"] = summary.seconds;
  json["startup_seconds"] = summary.startup_seconds;
  json["fps"] = summary.fps;
  for (const StepTime& step : summary.steps) {
    json["step_seconds"][step.name] = step.seconds;
  }
  json["limiting_step"] = summary.limiting_step;
  json["mean_batch"] = summary.mean_batch;
  json["cpu_seconds"] = summary.cpu_seconds;
  json["steady_cores"] = summary.steady_cores;
  json["peak_host_bytes"] = summary.peak_host_bytes;
  json["sources"] = OrderedJson::array();
  for (const SourceSummary& source : summary.sources) {
    OrderedJson& entry = json["sources"].emplace_back();
    entry["name"] = source.name;
    entry["frames"] = source.frames;
    entry["hardware_decoding"] = source.hardware_decoding;
    if (!source.error.empty()) {
      entry["error"] = source.error;
    }
  }
  return dump_json(json, 2);
}

std::string to_json(const Benchmark& benchmark) {
  OrderedJson json;
  json["device"] = benchmark.device;
  json["precision"] = to_string(benchmark.precision);
  json["batch"] = benchmark.batch;
  json["build_seconds"] = benchmark.build_seconds;
  json["median_ms"] = benchmark.median_ms;
  json["p99_ms"] = benchmark.p99_ms;
  json["items_per_second"] = benchmark.items_per_second;
  json["layers"] = OrderedJson::array();
  for (const Benchmark::Layer& layer : benchmark.layers) {
    OrderedJson& entry = json["layers"].emplace_back();
    entry["name"] = layer.name;
    entry["tactic"] = layer.tactic;
    entry["ms"] = layer.ms;
    entry["floor_ms"] = layer.floor_ms;
  }
  return dump_json(json, 2);
}

}  // namespace framejet
