#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace framejet {

/// The class names in a labels file: one on each line, perhaps after its number; all on one line;
/// or `names` in YAML or JSON, as in a data set's data.yaml.
class LabelFile {
 public:
  LabelFile() = default;
  /// Throws a ConfigError, which does not name the file.
  explicit LabelFile(std::string_view text);

  /// How many classes have a name.
  int count() const;
  /// Whether it has an entry for each of so many classes, and no more.
  bool covers(int classes) const;
  /// Whether it gives the numbers, by YAML or on each line.
  bool is_numbered() const { return is_numbered_; }
  /// Whether it numbers every class from 1 on.
  bool counts_from_one() const {
    return is_numbered_ && count() + 1 == std::ssize(names_) && names_[0].empty();
  }
  /// Whether blank lines lie before or between the names.
  bool has_blank_lines() const { return !is_numbered_ && count() < std::ssize(names_); }

  /// By class number, with an empty name for a class that has none. The model's count of classes,
  /// or 0 if it is unknown, settles what blank lines and the first number mean.
  std::vector<std::string> names_for(int classes) const;

 private:
  std::vector<std::string> names_;  ///< By line or by number, up to the last name.
  std::string only_line_;           ///< If the names were split from one line.
  int lines_ = 0;
  bool is_numbered_ = false;
};

}  // namespace framejet
