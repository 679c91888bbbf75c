#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace framejet {

std::string_view without_outer_space(std::string_view text);

/// As UTF-8. Throws a ConfigError that names the file, also if it has no name in it.
std::string read_labels_text(const std::string& path);

/// The names in a labels file, by class number. A class without one has an empty name.
std::vector<std::string> parse_labels(std::string_view text);

/// COCO's 80 names at their category numbers, for a model that has all 91. Others stay as they are.
std::vector<std::string> with_coco_gaps(std::vector<std::string> names, int classes);

/// Exactly `classes` labels: `names` where there are any, else COCO's for 80 classes and for its 91
/// category numbers. A class that is left without a name is called by its number.
std::vector<std::string> complete_labels(std::vector<std::string> names, int classes);

/// A flag for each label: whether `classes` has its name or number. An empty list wants all. Throws
/// a ConfigError that suggests the nearest name.
std::vector<unsigned char> wanted_classes(std::span<const std::string> labels,
                                          std::span<const std::string> classes);

}  // namespace framejet
