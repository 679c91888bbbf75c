#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/error.hpp"

namespace framejet {

inline constexpr std::int64_t kMaxPipelineFileBytes = 1 << 20;
inline constexpr int kMaxYamlDepth = 16;
// These two count after aliases and variables have been expanded.
inline constexpr std::int64_t kMaxYamlValues = 100'000;
inline constexpr std::int64_t kMaxYamlTextBytes = 4 << 20;

/// A value of the pipeline file. The accessors throw a ConfigError that says what was expected.
struct YamlNode {
  enum class Kind { kNothing, kText, kList, kMapping };

  Kind kind = Kind::kNothing;
  std::string key;  ///< Within a mapping.
  int line = 0;     ///< Of the key if there is one, counted from 1.
  std::string value;
  std::vector<YamlNode> items;

  const std::string& text() const;
  /// Also as a quotient: "1/255".
  double number() const;
  int whole_number() const;
  bool flag() const;
  /// `if_true` for "true", nothing for "false", and any other text as it is.
  std::string text_or_flag(std::string_view if_true) const;
  /// "42s", "1h30m", "500ms", "1:30", or a plain number of seconds.
  double seconds() const;
  /// A single value counts as a list of one.
  std::vector<YamlNode> list() const;
  std::vector<std::string> texts() const;
  const std::vector<YamlNode>& mapping() const;
};

/// A fault whose line is known, on its way to whoever knows the file.
struct YamlError : Error {
  YamlError(int at_line, std::string_view message) : Error("{}", message), line(at_line) {}

  int line;
};

enum class Variables { kKeep, kExpand };

/// Reads one YAML document, within the limits above. `${NAME}` is expanded after parsing, so that
/// a variable can only ever be text. Throws YamlError.
YamlNode parse_yaml(const std::string& yaml, Variables variables);

}  // namespace framejet
