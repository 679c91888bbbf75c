#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace framejet {

/// A parsed labels file. It has one class name on each line, perhaps after its number; or all names
/// on one line; or a `names` key in YAML or JSON, as in a data set's data.yaml.
class LabelFile {
 public:
  LabelFile() = default;
  /// Throws a ConfigError, which does not name the file.
  explicit LabelFile(std::string_view text);

  /// The count of classes that have a name.
  int count() const;
  /// Whether the file has exactly one entry for each of `classes` classes.
  bool covers(int classes) const;
  /// Whether the file states class ids, in YAML or on each line.
  bool is_numbered() const { return is_numbered_; }
  bool counts_from_one() const {
    return is_numbered_ && count() + 1 == std::ssize(names_) && names_[0].empty();
  }
  /// Blank lines after the last name do not count.
  bool has_blank_lines() const { return !is_numbered_ && count() < std::ssize(names_); }

  /// The names by class number, empty where a class has none. `classes` is the model's count, or 0
  /// if unknown. It decides whether blank lines and skipped numbers are unused classes.
  std::vector<std::string> names_for(int classes) const;

 private:
  std::vector<std::string> names_;  ///< By line or by class number, up to the last name.
  std::string only_line_;  ///< The original line, if the names were split from a single one.
  int lines_ = 0;
  bool is_numbered_ = false;
};

}  // namespace framejet
