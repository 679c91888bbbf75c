#include "tasks/labels/label_file.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/text/strings.hpp"
#include "framejet/error.hpp"
#include "model/python_names.hpp"
#include "tasks/labels/labels.hpp"

namespace framejet {
namespace {

using NameList = std::vector<std::string>;

NameList by_number(const std::map<int, std::string>& numbered) {
  NameList names(numbered.empty() ? 0 : numbered.rbegin()->first + 1);
  for (const auto& [number, name] : numbered) {
    names[number] = name;
  }
  return names;
}

bool is_yaml(std::span<const std::string> lines) {
  const auto has_names = [](std::string_view line) {
    return line.starts_with("names:") || line.starts_with("names :") ||
           line.find("\"names\":") != std::string_view::npos ||
           line.find("\"id2label\":") != std::string_view::npos;
  };
  const auto is_item = [](std::string_view line) { return line.empty() || line.starts_with("- "); };
  const bool is_one_list = lines.front().starts_with('[') && lines.back().ends_with(']') &&
                           std::ranges::count(lines.front(), ',') > 0;
  return std::ranges::any_of(lines, has_names) || std::ranges::all_of(lines, is_item) ||
         is_one_list;
}

NameList names_in_yaml(std::string_view text) try {
  const YAML::Node root = YAML::Load(std::string(text));
  const YAML::Node list = root.IsMap() ? root[root["names"] ? "names" : "id2label"] : root;
  if (!list || !(list.IsMap() || list.IsSequence())) {
    throw ConfigError("`names` must be a list of names, or a mapping from numbers to names");
  }
  std::map<int, std::string> numbered;
  for (const auto& entry : list) {
    const int number = list.IsMap() ? parse_integer<int>(entry.first.Scalar()).value_or(-1)
                                    : static_cast<int>(numbered.size());
    const YAML::Node name = list.IsMap() ? entry.second : YAML::Node(entry);
    if (number < 0 || number >= kMaxClasses || name.IsMap() || name.IsSequence() ||
        !numbered.emplace(number, name.Scalar()).second) {
      throw ConfigError("line {}: each class needs one name, and a number of its own below {}",
                        name.Mark().line + 1, kMaxClasses);
    }
  }
  return by_number(numbered);
} catch (const YAML::Exception& error) {
  throw ConfigError("line {}: it starts as YAML or JSON, but: {}", error.mark.line + 1, error.msg);
}

std::string unquoted(std::string_view name) {
  const bool is_quoted =
      name.size() > 1 && name.front() == name.back() && (name[0] == '"' || name[0] == '\'');
  return std::string(is_quoted ? name.substr(1, name.size() - 2) : name);
}

/// The first of a CSV row's remaining cells, which may be quoted.
std::string_view first_cell(std::string_view cells, char separator) {
  const std::size_t closing_quote = cells.starts_with('"') ? cells.find('"', 1) : 0;
  return without_outer_space(cells.substr(0, cells.find(separator, closing_quote)));
}

/// Parses "3 car", "3: car", "3. car", or a CSV row such as "3,car".
std::optional<std::pair<int, std::string>> numbered_name(std::string_view line) {
  const std::size_t quotes = line.starts_with('"') ? 1 : 0;
  const std::size_t end = std::min(line.find_first_not_of("0123456789", quotes), line.size());
  const std::optional<int> number = parse_integer<int>(line.substr(quotes, end - quotes));
  const std::string_view rest = line.substr(std::min(end + quotes, line.size()));
  std::string_view name = without_outer_space(rest);
  if (name.find_first_of(",;") == 0) {
    name = first_cell(without_outer_space(name.substr(1)), name[0]);
  } else if (name.find_first_of(":=") == 0 || name.starts_with(". ")) {
    name = without_outer_space(name.substr(1));
  }
  if (!number || *number >= kMaxClasses || name.size() == rest.size()) {
    return std::nullopt;
  }
  return std::pair(*number, unquoted(name));
}

/// Empty unless the lines are numbered. A spreadsheet's title and header rows are skipped.
std::optional<NameList> names_on_numbered_lines(NameList lines) {
  std::erase_if(lines, [](const std::string& line) {
    return line.find_first_not_of(",;") == std::string::npos;
  });
  const auto body = std::ranges::find_if(
      lines, [](const std::string& line) { return numbered_name(line).has_value(); });
  if (lines.end() - body <= body - lines.begin()) {
    return std::nullopt;
  }
  lines.erase(lines.begin(), body);
  std::map<int, std::string> numbered;
  std::set<std::string> distinct;
  for (const std::string& line : lines) {
    const auto entry = numbered_name(line);
    if (!entry || !numbered.insert(*entry).second) {
      return std::nullopt;
    }
    distinct.insert(entry->second);
  }
  // In "30 km/h" and "50 km/h", or "1 euro" and "2 euro", the numbers are part of the names.
  const auto& [first, first_name] = *numbered.begin();
  const bool reads_as_words =
      std::ranges::count(lines, fmt::format("{} {}", first, first_name)) > 0;
  const bool numbers_are_names =
      reads_as_words && (first > 1 || 4 * distinct.size() < 3 * lines.size());
  return numbers_are_names ? std::nullopt : std::optional(by_number(numbered));
}

NameList names_on_one_line(std::string_view line) {
  for (const char separator : {';', '\t', ','}) {
    if (line.find(separator) != std::string_view::npos) {
      NameList names;
      for (const std::string_view part : split(line, separator)) {
        names.push_back(unquoted(without_outer_space(part)));
      }
      return names;
    }
  }
  return {std::string(line)};
}

void drop_last_blanks(NameList& names) {
  while (!names.empty() && names.back().empty()) {
    names.pop_back();
  }
}

/// Whether every other line is blank, as when CRLF line ends were converted twice.
bool is_double_spaced(const NameList& lines) {
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty() != (i % 2 == 1)) {
      return false;
    }
  }
  return lines.size() > 3;
}

}  // namespace

LabelFile::LabelFile(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with("# ")) {
      names_.emplace_back(without_outer_space(line));
    }
  }
  lines_ = static_cast<int>(names_.size()) - (text.ends_with('\n') ? 1 : 0);
  drop_last_blanks(names_);
  if (names_.empty()) {
    return;
  }
  if (std::ranges::count(names_, "item {") > 0) {
    throw ConfigError("it is a TensorFlow label map: write it as lines such as `1 person`");
  }
  std::optional<NameList> numbered = parse_python_names(text);
  if (!numbered && is_yaml(names_)) {
    numbered = names_in_yaml(text);
  } else if (!numbered && (count() > 1 || names_on_one_line(names_.back()).size() <= 2)) {
    numbered = names_on_numbered_lines(names_);
  }
  is_numbered_ = numbered.has_value();
  if (numbered) {
    names_ = *std::move(numbered);
  } else if (count() == 1 && names_on_one_line(names_.back()).size() > 1) {
    only_line_ = names_.back();
    names_ = names_on_one_line(only_line_);
  } else if (is_double_spaced(names_)) {
    std::erase(names_, "");
  }
  drop_last_blanks(names_);
}

int LabelFile::count() const {
  return static_cast<int>(std::ssize(names_) - std::ranges::count(names_, ""));
}

bool LabelFile::covers(int classes) const {
  const bool ends_with_blanks = !is_numbered_ && std::ssize(names_) < classes && lines_ == classes;
  return count() > 0 && (std::ssize(names_for(classes)) == classes || ends_with_blanks);
}

std::vector<std::string> LabelFile::names_for(int classes) const {
  NameList names = names_;
  if (count() == classes) {  // Every class has a name, so blank entries are not classes.
    std::erase(names, "");
  } else if (classes == 1 && only_line_.find(',') != std::string::npos) {
    return {only_line_};
  }
  return names;
}

}  // namespace framejet
