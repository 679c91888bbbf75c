#include "model/companions.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/log.hpp"
#include "core/text.hpp"
#include "framejet/error.hpp"
#include "framejet/preprocess.hpp"
#include "model/network_config.hpp"

namespace framejet {
namespace {

using Metadata = std::map<std::string, std::string>;
using Channels = std::array<double, 3>;

constexpr std::int64_t kMaxCompanionBytes = 16 << 20;

/// The settings of one of transformers' image processors. A null counts as missing.
class ProcessorConfig {
 public:
  explicit ProcessorConfig(std::string path) : path_(std::move(path)) {
    try {
      root_ = nlohmann::json::parse(read_text_file(path_, kMaxCompanionBytes));
    } catch (const nlohmann::json::parse_error& error) {
      throw ModelError("{}: it is not JSON, from byte {} on", path_, error.byte);
    } catch (const nlohmann::json::out_of_range&) {
      throw ModelError("{}: a number is out of range", path_);
    }
    if (!root_.is_object()) {
      throw ModelError("{}: it is not a JSON object", path_);
    }
  }

  Metadata metadata() const {
    const bool normalises = flag("do_normalize", !is_rt_detr());
    const double scale = flag("do_rescale", true) ? number("rescale_factor", 1.0 / 255) : 1;
    const Channels mean = normalises ? channels("image_mean", {0.485, 0.456, 0.406}) : Channels{};
    const Channels std =
        normalises ? channels("image_std", {0.229, 0.224, 0.225}) : Channels{1, 1, 1};
    if (scale <= 0 || std::ranges::min(std) <= 0) {
      throw ModelError("{}: rescale_factor and image_std must be above 0", path_);
    }
    Metadata found{{"preprocess.scale", fmt::format("{}", scale)},
                   {"preprocess.mean", fmt::format("{} {} {}", mean[0], mean[1], mean[2])},
                   {"preprocess.std", fmt::format("{} {} {}", std[0], std[1], std[2])}};

    // Without a pad_size, do_pad only evens out a batch.
    const std::optional<Size> padded =
        flag("do_pad", !is_rt_detr()) ? size("pad_size") : std::nullopt;
    if (const std::optional<Size> input = padded ? padded : size("size")) {
      found["imgsz"] = fmt::format("[{}, {}]", input->height, input->width);
    }
    if (padded && at(at(root_, "size"), "height").is_null()) {
      found["preprocess.fit"] = "top-left";
      // They pad with 0 after normalising, and this is the nearest grey.
      found["preprocess.pad"] = fmt::format("{}", (mean[0] + mean[1] + mean[2]) / 3 / scale);
    }
    return found;
  }

 private:
  static const nlohmann::json& at(const nlohmann::json& parent, const char* key) {
    static const nlohmann::json kMissing;
    const auto found = parent.find(key);
    return found == parent.end() ? kMissing : *found;
  }

  void require(bool is_right, const char* key, const char* form) const {
    if (!is_right) {
      throw ModelError("{}: {} must be {}", path_, key, form);
    }
  }

  bool is_rt_detr() const {
    const nlohmann::json& type = at(root_, "image_processor_type");
    return type.is_string() && type.get<std::string>().starts_with("RTDetr");
  }

  bool flag(const char* key, bool usual) const {
    const nlohmann::json& value = at(root_, key);
    require(value.is_null() || value.is_boolean(), key, "true or false");
    return value.is_null() ? usual : value.get<bool>();
  }

  double number(const char* key, double usual) const {
    const nlohmann::json& value = at(root_, key);
    require(value.is_null() || value.is_number(), key, "a number");
    return value.is_null() ? usual : value.get<double>();
  }

  Channels channels(const char* key, Channels values) const {
    const nlohmann::json& given = at(root_, key);
    for (std::size_t i = 0; i < values.size() && !given.is_null(); ++i) {
      const bool is_list = given.is_array() && (given.size() == 1 || given.size() == 3);
      const nlohmann::json& value = is_list ? given[i % given.size()] : given;
      require(value.is_number(), key, "one number or three");
      values[i] = value.get<double>();
    }
    return values;
  }

  /// Shapes are fixed before any picture is seen, so the length of one edge gives a square.
  std::optional<Size> size(const char* key) const {
    constexpr std::pair<const char*, const char*> kForms[] = {{"width", "height"},
                                                              {"max_width", "max_height"},
                                                              {"shortest_edge", "shortest_edge"},
                                                              {"longest_edge", "longest_edge"}};
    const auto pixels = [&](const nlohmann::json& value) {
      constexpr int kMost = 1 << 14;
      require(value.is_number() && value >= 1 && value <= kMost && value == value.get<int>(), key,
              "a height and a width, or an edge, of 1 to 16384 pixels");
      return value.get<int>();
    };
    const nlohmann::json& value = at(root_, key);
    if (value.is_null()) {
      return std::nullopt;
    }
    for (const auto& [width, height] : kForms) {
      if (!at(value, width).is_null()) {
        return Size{pixels(at(value, width)), pixels(at(value, height))};
      }
    }
    if (value.is_array() && value.size() == 2) {
      return Size{.width = pixels(value[1]), .height = pixels(value[0])};
    }
    return Size{pixels(value), pixels(value)};
  }

  std::string path_;
  nlohmann::json root_;
};

void add_class_names(const std::string& path, Metadata& metadata) {
  try {
    const std::string names = NetworkConfig(read_text_file(path, kMaxCompanionBytes)).class_names();
    if (!names.empty()) {
      metadata.emplace("id2label", names);
    }
  } catch (const Error& error) {
    log::warning("taking no class names from beside the model: {}", error.what());
  }
}

}  // namespace

void add_companions(const ModelFolder& folder, Metadata& metadata) {
  const std::string network = "config.json";
  const std::string processor = "preprocessor_config.json";
  const Metadata paths = folder.find(std::array{network, processor});
  if (paths.contains(network) && !metadata.contains("names")) {
    add_class_names(paths.at(network), metadata);
  }
  if (paths.contains(processor)) {
    log::debug("reading {}", paths.at(processor));
    metadata.merge(ProcessorConfig(paths.at(processor)).metadata());
  }
}

}  // namespace framejet
