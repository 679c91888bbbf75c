#pragma once

// The keys of the pipeline file as data, and the flags and Python keywords that set them.

#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/config.hpp"

namespace framejet {

/// How the words of a command line give a key its value.
enum class FlagForm {
  kValue,   ///< `--score 0.4`
  kSwitch,  ///< `--track`, without a value.
  kList,    ///< `--out a.jsonl --out b.mp4`
  kNames,   ///< A list whose values may also hold commas: `--classes car,bus`.
  kPairs,   ///< A mapping, with one entry each time: `--shape NAME=VALUE`.
  kBoxes,   ///< A list of boxes, with one each time: `--start 1,2,3,4`.
};

struct ValueType {
  std::string_view name;  ///< Such as "number", "duration" or "mapping".
  FlagForm form = FlagForm::kValue;
  bool is_path = false;  ///< A pipeline file's relative paths start at the file's folder.
};

/// The values that a numeric key accepts, including both ends.
struct KeyRange {
  double min = 0;
  double max = std::numeric_limits<double>::infinity();
};

/// The optional properties of a pipeline file key.
struct KeyTraits {
  std::optional<KeyRange> range;
  /// The default in words, for a key whose struct member starts out empty: "the model's".
  std::string_view fallback;
  /// The flag and the placeholder for its value: "-m,--model MODEL".
  std::string_view flag;
  /// Python's keyword argument. If empty, the flag's name with underscores.
  std::string_view keyword;
  /// For a stage's key: an engine option, whose flag and keyword apply to every stage.
  bool is_engine_option = false;
};

/// One key of the pipeline file.
struct KeyInfo {
  std::string_view name;
  std::string_view help;
  ValueType type;
  KeyTraits traits;
  std::string default_value;  ///< The struct member's initial value, if it has one.
  std::vector<std::string_view> choices;
  std::string sinks;          ///< For an output's key: the kinds of output that take it.
  std::vector<KeyInfo> keys;  ///< Of a mapping, or of each mapping in a list.
  /// The nested key that a scalar sets in place of the mapping: `a.mp4` for `{uri: a.mp4}`.
  std::string_view shorthand;
};

/// The top-level keys, with all others nested in them.
std::vector<KeyInfo> pipeline_keys();

/// A pipeline file key that a command-line flag or a Python keyword argument can set.
struct OptionInfo {
  /// What the option changes: the run, every source, the only stage, or every stage.
  enum class Scope { kRun, kSource, kStage, kEngine };

  Scope scope = Scope::kRun;
  std::string path;  ///< The key within its scope: "score", or "limits.watts".
  std::string flag;  ///< The long name, such as "--max-watts". Empty if there is only a keyword.
  std::string keyword;
  KeyInfo key;
};

std::vector<OptionInfo> pipeline_options();

/// Options as the user gave them, by flag (with its dashes) or by keyword. A flag has a value for
/// each time that it was given. A keyword has one value, in YAML or JSON.
using OptionValues = std::map<std::string, std::vector<std::string>>;

/// Overrides `config` with `options`, as `framejet run` and Python do. `--set`, or Python's `set`,
/// applies last. $FRAMEJET_TOKEN then fills in a missing server token. Throws ConfigError.
void apply_options(PipelineConfig& config, OptionValues options);

enum class Spelling { kKey, kFlag, kKeyword };

/// Suggests a replacement for the unknown name `typed`: a similarly spelt one of `known`, or our
/// equivalent of an Ultralytics argument. Empty if there is neither.
std::string suggest_name(std::string_view typed, std::span<const std::string> known,
                         Spelling spelling);

}  // namespace framejet
