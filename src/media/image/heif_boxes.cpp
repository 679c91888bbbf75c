#include "media/image/heif_boxes.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "media/byte_order.hpp"
#include "media/pixels/pixel_format.hpp"

namespace framejet {
namespace {

struct IsoBox {
  std::string_view type;
  std::string_view payload;
};

std::vector<IsoBox> iso_boxes(std::string_view bytes) {
  std::vector<IsoBox> boxes;
  while (bytes.size() >= 8) {
    std::uint64_t size = big_endian(bytes.substr(0, 4));
    const std::size_t header = size == 1 ? 16 : 8;
    size = size == 1 ? big_endian(bytes.substr(8, 8)) : size == 0 ? bytes.size() : size;
    if (size < header) {
      break;
    }
    boxes.push_back({bytes.substr(4, 4), bytes_at(bytes, header, size - header)});
    bytes = bytes_at(bytes, size);
  }
  return boxes;
}

std::string_view find_iso_box(std::string_view bytes, std::string_view type) {
  const std::vector<IsoBox> boxes = iso_boxes(bytes);
  const auto found = std::ranges::find(boxes, type, &IsoBox::type);
  return found != boxes.end() ? found->payload : std::string_view();
}

/// Returns the children of the `meta` box, after its version and flags.
std::string_view heif_meta(std::string_view content) {
  return bytes_at(find_iso_box(content, "meta"), 4);
}

/// Returns an item's properties in the order in which they apply.
std::vector<IsoBox> item_properties(std::string_view content, std::optional<std::uint32_t> item) {
  const std::string_view meta = heif_meta(content);
  const std::uint64_t wanted = item ? *item : big_endian(bytes_at(find_iso_box(meta, "pitm"), 4));
  const std::string_view tables = find_iso_box(meta, "iprp");
  const std::vector<IsoBox> all = iso_boxes(find_iso_box(tables, "ipco"));

  std::string_view associations = find_iso_box(tables, "ipma");
  const auto take = [&](int bytes) {
    const std::uint64_t value = big_endian(associations.substr(0, bytes));
    associations = bytes_at(associations, bytes);
    return value;
  };
  const int id_bytes = take(1) == 0 ? 2 : 4;
  const int index_bytes = (take(3) & 1) == 0 ? 1 : 2;
  take(4);  // The number of items.
  std::vector<IsoBox> properties;
  while (!associations.empty()) {
    const std::uint64_t id = take(id_bytes);
    for (std::uint64_t count = take(1); count > 0; --count) {
      // The index counts from 1. Its top bit is the "essential" flag.
      const std::uint64_t index = take(index_bytes) & (index_bytes == 1 ? 0x7f : 0x7fff);
      if (id == wanted && index >= 1 && index <= all.size()) {
        properties.push_back(all[index - 1]);
      }
    }
  }
  return properties;
}

/// Maps one axis of the displayed picture to a range on an axis of the stored picture.
struct ShownAxis {
  bool is_stored_x = true;
  int direction = 1;
  int first = 0;  ///< The lowest stored coordinate.
  int length = 0;

  /// `offset` is the distance from the old centre to the new one.
  void crop(double new_length, double offset) {
    if (new_length >= 1 && new_length <= length && std::isfinite(offset)) {
      const int spare = length - static_cast<int>(std::lround(new_length));
      const auto before = static_cast<int>(std::clamp<double>(spare / 2.0 + offset, 0, spare));
      first += direction > 0 ? before : spare - before;
      length -= spare;
    }
  }
};

}  // namespace

HeifView heif_view(std::string_view content, std::optional<std::uint32_t> item, Size stored) {
  ShownAxis across{.is_stored_x = true, .length = stored.width};
  ShownAxis down{.is_stored_x = false, .length = stored.height};
  for (const IsoBox& property : item_properties(content, item)) {
    const std::uint64_t value = big_endian(property.payload.substr(0, 1));
    const auto fraction = [&](int index) {
      const auto numerator = big_endian(bytes_at(property.payload, 8 * index, 4));
      const auto denominator = big_endian(bytes_at(property.payload, 8 * index + 4, 4));
      return static_cast<std::int32_t>(numerator) / static_cast<double>(denominator);
    };
    if (property.type == "clap") {
      across.crop(fraction(0), fraction(2));
      down.crop(fraction(1), fraction(3));
    } else if (property.type == "imir") {
      ((value & 1) == 0 ? down : across).direction *= -1;
    } else if (property.type == "irot") {
      for (std::uint64_t turns = value & 3; turns > 0; --turns) {
        // `irot` counts anticlockwise quarter turns.
        std::swap(across, down);
        down.direction *= -1;
      }
    }
  }
  std::int32_t matrix[9] = {};
  matrix[across.is_stored_x ? 0 : 3] = across.direction;
  matrix[down.is_stored_x ? 1 : 4] = down.direction;
  const ShownAxis& x = across.is_stored_x ? across : down;
  const ShownAxis& y = across.is_stored_x ? down : across;
  return {x.first, y.first, {x.length, y.length}, orientation_of(matrix)};
}

bool is_grey_heif_item(std::string_view content, std::uint32_t item) {
  return std::ranges::any_of(item_properties(content, item), [](const IsoBox& property) {
    return property.type == "pixi" && big_endian(bytes_at(property.payload, 4, 1)) == 1;
  });
}

std::set<std::uint32_t> detach_heif_extras(std::string& content) {
  const std::string_view references = find_iso_box(heif_meta(content), "iref");
  const std::size_t id_bytes = big_endian(references.substr(0, 1)) == 0 ? 2 : 4;
  std::set<std::uint32_t> extras;
  // Each reference holds a source item's id, a count, and the target items' ids.
  for (const auto& [type, ids] : iso_boxes(bytes_at(references, 4))) {
    if (type == "thmb" || type == "auxl" || type == "cdsc") {
      extras.insert(big_endian(ids.substr(0, id_bytes)));
      std::ranges::copy(std::string_view("skip"), content.begin() + (type.data() - content.data()));
    } else if (type == "dimg") {
      for (std::size_t at = id_bytes + 2; at < ids.size(); at += id_bytes) {
        extras.insert(big_endian(ids.substr(at, id_bytes)));
      }
    }
  }
  return extras;
}

bool has_heif_sequence(std::string_view content) { return !find_iso_box(content, "moov").empty(); }

}  // namespace framejet
