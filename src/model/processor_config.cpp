#include "model/processor_config.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "base/text/text_file.hpp"
#include "framejet/error.hpp"
#include "model/builder/network_config.hpp"

namespace framejet {
namespace {

using Channels = std::array<double, 3>;

/// The defaults of one transformers image processor class, where they differ from the common ones.
struct ProcessorKind {
  std::string_view name;  ///< A prefix of the class's name.
  bool keeps_shape;       ///< A scalar `size` means the shortest edge, not a square.
  std::string_view defaults;
};

constexpr ProcessorKind kProcessorKinds[] = {
    {"Beit", false, R"({"image_mean": 0.5, "image_std": 0.5})"},
    {"Bit", true, R"({"do_center_crop": true, "crop_size": 224, "size": 224,
                      "image_mean": [0.48145466, 0.4578275, 0.40821073],
                      "image_std": [0.26862954, 0.26130258, 0.27577711]})"},
    {"ConvNext", true, R"({"size": 384, "crop_pct": 0.875, "image_mean": 0.5, "image_std": 0.5})"},
    {"DeiT", false, R"({"do_center_crop": true, "crop_size": 224, "size": 256,
                        "image_mean": 0.5, "image_std": 0.5})"},
    {"EfficientNet", false, R"({"size": 346, "crop_size": 289, "do_center_crop": false,
                                "include_top": true, "image_mean": 0.5, "image_std": 0.5})"},
    {"Levit", true,
     R"({"do_center_crop": true, "crop_size": 224, "size": 224, "crop_pct": 0.875})"},
    {"MobileNet", true, R"({"do_center_crop": true, "crop_size": 224, "size": 256,
                            "image_mean": 0.5, "image_std": 0.5})"},
    {"MobileViT", true, R"({"do_center_crop": true, "crop_size": 256, "size": 224,
                            "do_flip_channel_order": true})"},
    {"PoolFormer", true,
     R"({"do_center_crop": true, "crop_size": 224, "size": 224, "crop_pct": 0.9})"},
    {"RTDetr", false, R"({"do_normalize": false, "do_pad": false})"},
    {"Siglip", false, R"({"image_mean": 0.5, "image_std": 0.5})"},
    {"ViT", false, R"({"image_mean": 0.5, "image_std": 0.5})"},
};

std::array<float, 3> to_floats(const Channels& values) {
  return {static_cast<float>(values[0]), static_cast<float>(values[1]),
          static_cast<float>(values[2])};
}

nlohmann::json parse_processor_file(const std::string& path) try {
  nlohmann::json root = nlohmann::json::parse(read_text_file(path, NetworkConfig::kMaxBytes));
  if (!root.is_object()) {
    throw ModelError("{}: it is not a JSON object", path);
  }
  return root;
} catch (const nlohmann::json::parse_error& error) {
  throw ModelError("{}: it is not JSON, from byte {} on", path, error.byte);
} catch (const nlohmann::json::out_of_range&) {
  throw ModelError("{}: a number is out of range", path);
}

/// The settings of a transformers image processor. A JSON null counts as missing.
class ProcessorConfig {
 public:
  ProcessorConfig(std::string path, nlohmann::json root)
      : path_(std::move(path)), root_(std::move(root)) {
    for (const char* key : {"feature_extractor_type", "image_processor_type"}) {
      type_ = at(root_, key).is_string() ? at(root_, key).get<std::string>() : type_;
    }
    if (is("CLIP") || is("ChineseCLIP")) {  // CLIP's defaults equal BiT's.
      type_ = "Bit";
    }
    const auto* kind = std::ranges::find_if(kProcessorKinds,
                                            [&](const ProcessorKind& one) { return is(one.name); });
    if (kind != std::end(kProcessorKinds)) {
      keeps_shape_ = kind->keeps_shape;
      nlohmann::json defaults = nlohmann::json::parse(kind->defaults);
      defaults.emplace("do_center_crop", false);
      for (const auto& [key, value] : defaults.items()) {
        root_[key] = root_[key].is_null() ? value : root_[key];
      }
    }
  }

  HfSettings settings() const {
    // MobileViT's processor never normalises, whatever its file says.
    const bool normalises = flag("do_normalize", true) && !is("MobileViT");
    const bool rescales = flag("do_rescale", true);
    const double scale = rescales ? number("rescale_factor", 1.0 / 255) : 1;
    Channels mean = normalises ? channels("image_mean", {0.485, 0.456, 0.406}) : Channels{};
    const Channels given_std = channels("image_std", {0.229, 0.224, 0.225});
    Channels std = normalises ? given_std : Channels{1, 1, 1};
    for (std::size_t i = 0; i < mean.size(); ++i) {  // EfficientNet's extra options.
      mean[i] += rescales && flag("rescale_offset", false) ? 1 : 0;
      std[i] *= flag("include_top", false) ? given_std[i] : 1;
    }
    if (scale <= 0 || std::ranges::min(std) <= 0) {
      throw ModelError("{}: rescale_factor and image_std must be above 0", path_);
    }
    HfSettings found{.preprocess = {.scale = scale, .mean = to_floats(mean), .std = to_floats(std)},
                     .preprocess_file = std::filesystem::path(path_).filename()};
    if (flag("do_flip_channel_order", flag("do_flip_channels", false))) {
      found.preprocess.color = ColorOrder::kBgr;
    }
    if (add_crop(found)) {
      return found;
    }

    // Without a pad_size, do_pad only pads a batch's images to a common size.
    const std::optional<Size> padded = flag("do_pad", true) ? size("pad_size") : std::nullopt;
    found.preprocess.size = padded ? padded : size("size");
    if (padded && at(at(root_, "size"), "height").is_null()) {
      found.preprocess.fit = Fit::kTopLeft;
      // transformers pads with 0 after normalising, and this is the nearest grey pixel value.
      found.preprocess.pad = (mean[0] + mean[1] + mean[2]) / 3 / scale;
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

  bool is(std::string_view kind) const { return type_.starts_with(kind); }

  /// Handles resizing followed by a centre crop. Returns false if the processor does not crop.
  bool add_crop(HfSettings& found) const {
    constexpr int kConvNextStretchesFrom = 384;
    const bool has_share = !at(root_, "crop_pct").is_null();
    const bool crops = flag("do_center_crop", has_share || !at(root_, "crop_size").is_null());
    if (!crops && !is("ConvNext")) {
      return false;
    }
    const std::optional<Size> given = size("size");
    const std::optional<Size> crop = is("ConvNext") ? given : size("crop_size");
    if (!given && !crop) {
      return false;
    }
    const Size input = crop ? *crop : *given;
    found.preprocess.size = input;
    if (is("ConvNext") && input.width >= kConvNextStretchesFrom) {
      found.preprocess.fit = Fit::kStretch;
      return true;
    }
    if (!flag("do_resize", true)) {
      log::warning("{}: do_resize is false, but pictures are resized here to cover the crop",
                   path_);
    }
    const nlohmann::json& form = at(root_, "size");
    const bool has_sides = form.is_array() || !at(form, "height").is_null();
    // LeViT applies crop_pct only when `size` is a shortest edge.
    const double share = is("Levit") && has_sides ? 1 : number("crop_pct", 1);
    require(share >= 0.01 && share <= 100, "crop_pct", "a share of the picture, such as 0.875");
    const bool keeps_shape = has_sides ? share != 1 && input.width == input.height
                                       : form.is_object() || keeps_shape_ || has_share;
    const Size resized = given && flag("do_resize", true) ? *given : input;
    const auto zoom = [&](int pixels, int cropped) {
      return static_cast<float>(std::floor(pixels / share) / cropped);
    };
    found.preprocess.fit = keeps_shape ? Fit::kCenterCrop : Fit::kStretch;
    found.zoom = {zoom(resized.width, input.width), zoom(resized.height, input.height)};
    return true;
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

  /// Shapes are fixed before any image is seen, so a size that gives one edge becomes a square.
  std::optional<Size> size(const char* key) const {
    constexpr std::pair<const char*, const char*> kForms[] = {{"width", "height"},
                                                              {"max_width", "max_height"},
                                                              {"shortest_edge", "shortest_edge"},
                                                              {"longest_edge", "longest_edge"}};
    const auto pixels = [&](const nlohmann::json& value) {
      constexpr int kMax = 1 << 14;
      require(value.is_number() && value >= 1 && value <= kMax && value == value.get<int>(), key,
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
  std::string type_;
  bool keeps_shape_ = false;
};

}  // namespace

HfSettings read_processor_config(const std::string& path) {
  return ProcessorConfig(path, parse_processor_file(path)).settings();
}

// timm's evaluation resizes to input_size / crop_pct, and then crops the centre.
HfSettings read_timm_config(const std::string& path) {
  const nlohmann::json timm = parse_processor_file(path).value("pretrained_cfg", nlohmann::json());
  if (!timm.is_object()) {
    return {};
  }
  const nlohmann::json shape = timm.value("input_size", nlohmann::json());
  if (!shape.is_array() || shape.size() != 3) {
    throw ModelError("{}: input_size must be channels, height and width", path);
  }
  const nlohmann::json size{{"height", shape[1]}, {"width", shape[2]}};
  const ProcessorConfig config(path, {{"image_mean", timm.value("mean", nlohmann::json())},
                                      {"image_std", timm.value("std", nlohmann::json())},
                                      {"crop_pct", timm.value("crop_pct", nlohmann::json(0.875))},
                                      {"size", size}});
  HfSettings found = config.settings();
  const bool is_squashed = timm.value("crop_mode", nlohmann::json()) == "squash";
  found.preprocess.fit = is_squashed ? Fit::kStretch : Fit::kCenterCrop;
  return found;
}

}  // namespace framejet
