#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/log.hpp"
#include "core/text.hpp"
#include "framejet/error.hpp"
#include "measure/truth.hpp"

namespace framejet {
namespace {

using CocoJson = nlohmann::json;

constexpr std::int64_t kMaxCocoBytes = std::int64_t{2} << 30;

/// Outlines are most of a large file.
CocoJson parse_without_outlines(const std::string& text) {
  return CocoJson::parse(text, [](int, CocoJson::parse_event_t event, const CocoJson& parsed) {
    return event != CocoJson::parse_event_t::key || parsed != "segmentation";
  });
}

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

TrueObject read_object(const CocoJson& entry, int category) {
  const CocoJson& numbers = member(entry, "bbox");
  if (!numbers.is_array() || numbers.size() != 4) {
    throw Error("\"bbox\" must be [x, y, width, height]");
  }
  const Rectangle box{number_of(numbers[0], "bbox"), number_of(numbers[1], "bbox"),
                      number_of(numbers[2], "bbox"), number_of(numbers[3], "bbox")};
  if (box.width < 0 || box.height < 0) {
    throw Error("\"bbox\" has a negative size: {}", numbers.dump());
  }
  return {category, box, number_or(entry, "area", box.width * box.height),
          number_or(entry, "iscrowd", 0) != 0};
}

struct ListedImage {
  std::filesystem::path path;
  Truth::Image image;
};

ListedImage read_listed_image(const CocoJson& entry) {
  std::string path = text_of(entry, "file_name");
  std::ranges::replace(path, '\\', '/');
  const auto side = [&](const char* key) {
    return static_cast<int>(std::clamp(number_or(entry, key, 0), 0.0, 1e9));
  };
  const Size size{side("width"), side("height")};
  return {path, {member(entry, "id").dump(), size.width > 0 ? std::optional(size) : std::nullopt}};
}

/// How many names the two paths end with in common.
std::ptrdiff_t common_ending(const std::filesystem::path& a, const std::filesystem::path& b) {
  const std::vector<std::filesystem::path> ours(a.begin(), a.end());
  const std::vector<std::filesystem::path> theirs(b.begin(), b.end());
  return std::mismatch(ours.rbegin(), ours.rend(), theirs.rbegin(), theirs.rend()).first -
         ours.rbegin();
}

/// The file knows other folders than ours, so a name decides; and among equal names, the folders.
std::map<std::string, Truth::Image> pair_images(const std::map<CocoJson, ListedImage>& listed,
                                                std::span<const std::string> images) {
  std::multimap<std::string, const ListedImage*> by_name;
  for (const auto& [id, entry] : listed) {
    by_name.emplace(entry.path.filename(), &entry);
  }
  std::map<std::string, Truth::Image> paired;
  std::map<const ListedImage*, std::string> owners;
  for (const std::string& image : images) {
    const std::filesystem::path path = std::filesystem::absolute(image).lexically_normal();
    std::multimap<std::ptrdiff_t, const ListedImage*, std::greater<>> ranked;
    for (auto [it, end] = by_name.equal_range(path.filename()); it != end; ++it) {
      ranked.emplace(common_ending(path, it->second->path), it->second);
    }
    if (ranked.empty()) {
      continue;
    }
    const auto [likeness, entry] = *ranked.begin();
    if (ranked.count(likeness) > 1) {
      throw Error("several of its images may be {}", image);
    }
    if (const auto [owner, is_new] = owners.emplace(entry, image); !is_new) {
      throw Error("its image {} may be {} or {}", entry->path.string(), owner->second, image);
    }
    paired[image] = entry->image;
  }
  return paired;
}

Truth read_truth(const CocoJson& file, std::span<const std::string> images) {
  Truth truth;
  std::map<CocoJson, ListedImage> listed;
  read_each(file, "images",
            [&](const CocoJson& entry) { add_by_id(listed, entry, read_listed_image(entry)); });

  std::map<CocoJson, Truth::Category> categories;
  read_each(file, "categories", [&](const CocoJson& entry) {
    add_by_id(categories, entry, {member(entry, "id").dump(), text_of(entry, "name")});
  });
  std::map<CocoJson, int> positions;
  for (const auto& [id, category] : categories) {
    positions[id] = static_cast<int>(truth.categories.size());
    truth.categories.push_back(category);
  }

  read_each(file, "annotations", [&](const CocoJson& entry) {
    const TrueObject object = read_object(entry, find_by_id(positions, entry, "category_id"));
    find_by_id(listed, entry, "image_id").image.objects.push_back(object);
  });

  truth.images = pair_images(listed, images);
  if (truth.images.empty()) {
    throw Error("it lists none of the images, such as {}", images.front());
  }
  if (truth.images.size() < listed.size()) {
    log::info("scoring {} of the {} images that the labels list", truth.images.size(),
              listed.size());
  }
  return truth;
}

}  // namespace

Truth read_coco_truth(const std::string& path, std::span<const std::string> images) {
  const std::string text = read_config_text(path, kMaxCocoBytes);
  try {
    return read_truth(parse_without_outlines(text), images);
  } catch (const CocoJson::exception& error) {
    const std::string_view message = error.what();
    throw ConfigError("{}: this is not JSON: {}", path, message.substr(message.find("] ") + 2));
  } catch (const Error& error) {
    throw ConfigError("{}: {}", path, error.what());
  }
}

}  // namespace framejet
