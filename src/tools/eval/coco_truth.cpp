#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/masks/mask.hpp"
#include "framejet/error.hpp"
#include "sinks/datasets/coco_annotations.hpp"
#include "tools/eval/ground_truth.hpp"

namespace framejet {
namespace {

using CocoJson = nlohmann::json;

/// Some tools write their numbers as strings.
CocoJson unquoted(const CocoJson& value) {
  const CocoJson inner =
      value.is_string() ? CocoJson::parse(value.get<std::string>(), nullptr, false) : value;
  return inner.is_number() ? inner : value;
}

const CocoJson& member(const CocoJson& entry, const char* key) {
  if (!entry.is_object() || !entry.contains(key) || entry[key].is_null()) {
    throw Error("it has no \"{}\"", key);
  }
  return entry[key];
}

double number_of(const CocoJson& value, const char* key) {
  const CocoJson number =
      value.is_boolean() ? CocoJson(value.get<bool>() ? 1 : 0) : unquoted(value);
  if (!number.is_number()) {
    throw Error("\"{}\" must be a number, not {}", key, value.type_name());
  }
  return number.get<double>();
}

double number_or(const CocoJson& entry, const char* key, double absent) {
  return entry.contains(key) && !entry[key].is_null() ? number_of(entry[key], key) : absent;
}

std::string text_of(const CocoJson& entry, const char* key) {
  const CocoJson& value = member(entry, key);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

template <typename Read>
void read_each(const CocoJson& file, const char* list, Read read) {
  if (!file.is_object() || !file.contains(list) || !file[list].is_array()) {
    throw Error("it has no list \"{}\", as COCO's instances_val2017.json has", list);
  }
  for (std::size_t i = 0; i < file[list].size(); ++i) {
    try {
      read(file[list][i]);
    } catch (const Error& error) {
      throw Error("{}[{}]: {}", list, i, error.what());
    }
  }
}

template <typename Value>
void add_by_id(std::map<CocoJson, Value>& known, const CocoJson& entry, Value value) {
  if (!known.emplace(unquoted(member(entry, "id")), std::move(value)).second) {
    throw Error("the id {} is used twice", entry["id"].dump());
  }
}

template <typename Value>
Value& find_by_id(std::map<CocoJson, Value>& known, const CocoJson& entry, const char* key) {
  const auto found = known.find(unquoted(member(entry, key)));
  if (found == known.end()) {
    throw Error("nothing has its {}, {}", key, entry[key].dump());
  }
  return found->second;
}

LabelledObject read_object(const CocoJson& entry, int category) {
  const CocoJson& numbers = member(entry, "bbox");
  if (!numbers.is_array() || numbers.size() != 4) {
    throw Error("\"bbox\" must be [x, y, width, height]");
  }
  const CocoBox box{number_of(numbers[0], "bbox"), number_of(numbers[1], "bbox"),
                    number_of(numbers[2], "bbox"), number_of(numbers[3], "bbox")};
  if (box.width < 0 || box.height < 0) {
    throw Error("\"bbox\" has a negative size: {}", numbers.dump());
  }
  return {.category = category,
          .box = box,
          .area = number_or(entry, "area", box.width * box.height),
          .is_crowd = number_or(entry, "iscrowd", 0) != 0,
          .states_area = entry.contains("area") && !entry["area"].is_null()};
}

Coordinates numbers_of(const CocoJson& list, const char* key) {
  if (!list.is_array()) {
    throw Error("\"{}\" must be a list, not {}", key, list.type_name());
  }
  Coordinates numbers(list.size());
  std::ranges::transform(list, numbers.begin(),
                         [&](const CocoJson& value) { return number_of(value, key); });
  return numbers;
}

/// Run lengths, compressed or as a list.
Mask read_run_lengths(const CocoJson& entry) {
  const auto whole = [](double number) { return static_cast<int>(std::clamp(number, 0.0, 1e9)); };
  const Coordinates sides = numbers_of(member(entry, "size"), "size");
  const Size size = sides.size() == 2 ? Size{whole(sides[1]), whole(sides[0])} : Size{};
  const CocoJson& counts = member(entry, "counts");
  std::optional<Mask> mask = Mask{size.width, size.height};
  if (counts.is_string()) {
    mask = mask_from_coco(counts.get_ref<const std::string&>(), size);
  } else {
    std::ranges::transform(numbers_of(counts, "counts"), std::back_inserter(mask->counts), whole);
  }
  if (!mask || !is_well_formed(*mask)) {
    throw Error("the \"counts\" of its mask do not add up to its \"size\", {}",
                entry["size"].dump());
  }
  return *std::move(mask);
}

/// Some tools leave out the outer list around a lone polygon. One of under three points is no area.
LabelledShape read_shape(const CocoJson& entry) {
  constexpr const char* kKey = "segmentation";
  if (!entry.contains(kKey) || entry[kKey].empty()) {
    return {};
  }
  const CocoJson& given = entry[kKey];
  if (given.is_object()) {
    return {.mask = read_run_lengths(given)};
  }
  LabelledShape shape;
  if (given.is_array() && given[0].is_array()) {
    for (const CocoJson& polygon : given) {
      shape.polygons.push_back(numbers_of(polygon, kKey));
    }
  } else {
    shape.polygons.push_back(numbers_of(given, kKey));
  }
  std::erase_if(shape.polygons, [](const Coordinates& polygon) { return polygon.size() < 6; });
  return shape;
}

struct ListedImage {
  std::string path;
  GroundTruth::Image image;
};

ListedImage read_listed_image(const CocoJson& entry) {
  const std::string path = text_of(entry, "file_name");
  const auto side = [&](const char* key) {
    return static_cast<int>(std::clamp(number_or(entry, key, 0), 0.0, 1e9));
  };
  const Size size{side("width"), side("height")};
  return {path, {member(entry, "id").dump(), size.width > 0 ? std::optional(size) : std::nullopt}};
}

std::map<std::string, GroundTruth::Image> pair_images(const std::map<CocoJson, ListedImage>& listed,
                                                      std::span<const std::string> images) {
  std::vector<std::string> paths;
  std::vector<const GroundTruth::Image*> entries;
  for (const auto& [id, entry] : listed) {
    paths.push_back(entry.path);
    entries.push_back(&entry.image);
  }
  std::map<std::string, GroundTruth::Image> paired;
  const std::vector<std::optional<int>> matches = match_images(images, paths);
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (matches[i]) {
      paired[images[i]] = *entries[*matches[i]];
    }
  }
  return paired;
}

GroundTruth read_truth(const CocoJson& file, std::span<const std::string> images) {
  GroundTruth truth;
  std::map<CocoJson, ListedImage> listed;
  read_each(file, "images",
            [&](const CocoJson& entry) { add_by_id(listed, entry, read_listed_image(entry)); });

  std::map<CocoJson, GroundTruth::Category> categories;
  read_each(file, "categories", [&](const CocoJson& entry) {
    add_by_id(categories, entry, {member(entry, "id").dump(), text_of(entry, "name")});
  });
  std::map<CocoJson, int> positions;
  for (const auto& [id, category] : categories) {
    positions[id] = static_cast<int>(truth.categories.size());
    truth.categories.push_back(category);
  }

  read_each(file, "annotations", [&](const CocoJson& entry) {
    const LabelledObject object = read_object(entry, find_by_id(positions, entry, "category_id"));
    GroundTruth::Image& image = find_by_id(listed, entry, "image_id").image;
    image.objects.push_back(object);
    image.shapes.push_back(read_shape(entry));
  });

  truth.images = pair_images(listed, images);
  if (truth.images.empty()) {
    throw Error("it lists none of the images, such as {}", images.front());
  }
  if (truth.images.size() < listed.size()) {
    truth.remark = fmt::format("scoring {} of the {} images that the labels list",
                               truth.images.size(), listed.size());
  }
  return truth;
}

}  // namespace

GroundTruth read_coco_truth(const std::string& path, std::span<const std::string> images,
                            bool reads_shapes) {
  // Segmentations are most of a large file.
  const CocoJson file = read_coco_file(path, reads_shapes ? "" : "segmentation");
  try {
    return read_truth(file, images);
  } catch (const CocoJson::exception& error) {
    throw ConfigError("{}: {}", path, error.what());
  } catch (const Error& error) {
    throw ConfigError("{}: {}", path, error.what());
  }
}

}  // namespace framejet
