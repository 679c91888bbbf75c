#include "model/int8/calibration.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text/strings.hpp"
#include "base/text/text_file.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr const char* kCalibrationKey = "framejet_calibration";
constexpr int kCalibrationVersion = 1;
constexpr std::int64_t kMaxCalibrationBytes = 64 << 20;

/// JSON with float32 numbers, so that scales are printed without spurious digits.
using ScalesJson = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t,
                                        std::uint64_t, float>;

std::string_view without_spaces(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::map<std::string, float> numbers_under(const ScalesJson& document, const char* key) {
  if (!document.contains(key) || !document[key].is_object()) {
    throw ModelError("it must have '{}', with a number for each name", key);
  }
  std::map<std::string, float> numbers;
  for (const auto& [name, entry] : document[key].items()) {
    const float number = entry.is_number() ? entry.get<float>() : 0;
    if (!std::isnormal(number) || number < 0) {
      throw ModelError("'{}' under '{}' must be a number above 0", name, key);
    }
    numbers[name] = number;
  }
  return numbers;
}

Calibration parse_own_file(std::string_view text) try {
  const ScalesJson document = ScalesJson::parse(text, nullptr, true, /*ignore_comments=*/true);
  if (!document.contains(kCalibrationKey)) {
    throw ModelError("it is JSON, but no file of `framejet calibrate`: it has no '{}'",
                     kCalibrationKey);
  }
  if (document[kCalibrationKey] != kCalibrationVersion) {
    throw ModelError("its '{}' is not {}: it is damaged, or needs a later framejet",
                     kCalibrationKey, kCalibrationVersion);
  }
  return {numbers_under(document, "int8"), numbers_under(document, "fp16"),
          numbers_under(document, "weight_norms")};
} catch (const ScalesJson::exception& error) {
  const std::string_view cause = error.what();
  throw ModelError("it is damaged or cut short: {}", cause.substr(cause.find(' ') + 1));
}

/// Parses a float's 8 hex digits. Fewer mean a cut-off file, but TensorRT writes zero as "0".
std::optional<float> parse_float_bits(std::string_view digits) {
  digits.remove_prefix(digits.starts_with("0x") || digits.starts_with("0X") ? 2 : 0);
  const std::optional<std::uint32_t> bits = parse_integer<std::uint32_t>(digits, 16);
  return bits && (*bits == 0 || digits.size() == 8) ? std::optional(std::bit_cast<float>(*bits))
                                                    : std::nullopt;
}

Calibration parse_tensorrt_cache(std::string_view text) {
  Calibration calibration;
  bool has_header = false;
  int number = 0;
  for (const std::string_view whole : split(text, '\n')) {
    ++number;
    const std::string_view line = without_spaces(whole);
    const std::size_t colon = line.rfind(':');
    has_header = has_header || line.starts_with("TRT-");
    if (line.empty() || line.starts_with('#') || (line.starts_with("TRT-") && colon == line.npos)) {
      continue;
    }
    const std::optional<float> scale =
        colon == line.npos ? std::nullopt
                           : parse_float_bits(without_spaces(line.substr(colon + 1)));
    if (!scale && !has_header && calibration.scales.empty()) {
      break;
    }
    if (!scale) {
      throw ModelError(
          "line {} is '{:.80}', not a name and 8 hexadecimal digits, as in 'x: 3c010a14'", number,
          line);
    }
    // A tensor that was all zeros, or that holds an infinite mask, has no usable scale.
    if (std::isnormal(*scale) && *scale > 0) {
      calibration.scales[std::string(without_spaces(line.substr(0, colon)))] = *scale;
    }
  }
  if (calibration.scales.empty()) {
    throw ModelError(
        "it holds no scales: it must be a file of `framejet calibrate`, or a TensorRT "
        "calibration cache");
  }
  return calibration;
}

}  // namespace

Calibration parse_calibration(std::string_view text) {
  const bool is_json =
      without_spaces(text).starts_with('{') || text.find(kCalibrationKey) != text.npos;
  return is_json ? parse_own_file(text) : parse_tensorrt_cache(text);
}

Calibration read_calibration(const std::string& path) {
  if (path.ends_with(".onnx")) {
    throw ConfigError("the calibration {} is a model: give it in place of the model", path);
  }
  const std::string text = read_text_file(path, kMaxCalibrationBytes);
  try {
    return parse_calibration(text);
  } catch (const ModelError& error) {
    throw ModelError("the calibration {}: {}", path, error.what());
  }
}

std::string serialize(const Calibration& calibration) try {
  const ScalesJson document{{kCalibrationKey, kCalibrationVersion},
                            {"int8", calibration.scales},
                            {"fp16", calibration.fp16_scales},
                            {"weight_norms", calibration.weight_norms}};
  return document.dump(2) + '\n';
} catch (const ScalesJson::exception&) {
  throw ModelError("a calibration cannot keep a tensor's name that is not UTF-8");
}

std::string to_tensorrt_cache(const Calibration& calibration) {
  std::string text = "TRT-8601-EntropyCalibration2\n";
  for (const auto& [name, scale] : calibration.scales) {
    text += fmt::format("{}: {:08x}\n", name, std::bit_cast<std::uint32_t>(scale));
  }
  return text;
}

}  // namespace framejet
