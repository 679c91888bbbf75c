// The formats that say something of a whole picture, and find no objects in it.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "tasks/format_table.hpp"
#include "tasks/ocr/alphabet.hpp"

namespace framejet {
namespace {

using Meaning = PeakRules::Meaning;

/// More than a plate has characters, and fewer than a CTC reader needs steps for one.
constexpr int kMaxUsualSlots = 16;
/// Wide inputs that are higher than this take scenes, and not lines of text.
constexpr int kMaxTextHeight = 128;

/// A float output, without its extents of 1.
struct SqueezedOutput {
  int output = 0;
  std::vector<int> extents;
};

/// Only a format that is named may pass over further outputs.
std::vector<SqueezedOutput> outputs_of_rank(const FormatEvidence& evidence, std::size_t rank) {
  const std::vector<TensorInfo>& outputs = evidence.model.outputs;
  std::vector<SqueezedOutput> found;
  for (int i = 0; i < std::ssize(outputs) && (evidence.is_named || outputs.size() == 1); ++i) {
    const TensorType& type = outputs[i].type;
    SqueezedOutput squeezed{i};
    std::ranges::copy_if(type.shape, std::back_inserter(squeezed.extents),
                         [](std::int64_t extent) { return extent != 1; });
    squeezed.extents.resize(std::max<std::size_t>(squeezed.extents.size(), 1), 1);
    if (is_float(type.element) && element_count(type.shape) > 0 &&
        squeezed.extents.size() == rank) {
      found.push_back(std::move(squeezed));
    }
  }
  return found;
}

/// Of several vectors, the one that is `wanted`.
template <typename Wanted>
std::optional<SqueezedOutput> only_vector(const FormatEvidence& evidence, Wanted wanted) {
  std::vector<SqueezedOutput> found = outputs_of_rank(evidence, 1);
  if (found.size() > 1) {
    std::erase_if(found, std::not_fn(wanted));
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

/// `rows` of `length` values, which lie `across` the output if its rows are the inner axis.
peaks::Head scores_head(const FormatEvidence& evidence, int output, int rows, int length,
                        bool across = false) {
  const peaks::Scale of_logits = length == 1 ? peaks::Scale::kSigmoid : peaks::Scale::kSoftmax;
  return {.values = {output, 0, across ? 1 : length, across ? rows : 1},
          .rows = rows,
          .length = length,
          .scale = evidence.model.probability_outputs.contains(output) ? peaks::Scale::kAsItIs
                                                                       : of_logits};
}

/// CTC's classes are a blank, the alphabet and perhaps a space, unless the alphabet has the blank.
std::optional<Alphabet> ctc_labels(Alphabet alphabet, int classes) {
  const auto is_mark = [](const std::string& entry) {
    return entry == "-" || entry == "_" || entry == "#" || entry == "*";
  };
  auto blank = std::ranges::find_if(alphabet, names_blank);
  if (blank == alphabet.end() && std::ssize(alphabet) == classes) {
    blank = is_mark(alphabet.front()) ? alphabet.begin() : alphabet.end() - 1;
    if (!is_mark(*blank)) {
      return std::nullopt;
    }
  }
  if (blank == alphabet.end()) {
    alphabet.emplace(alphabet.begin());
  } else {
    blank->clear();
  }
  if (std::ssize(alphabet) + 1 == classes && alphabet.front().empty()) {
    alphabet.emplace_back(" ");
  }
  return std::ssize(alphabet) == classes ? std::optional(alphabet) : std::nullopt;
}

std::optional<Alphabet> slot_labels(Alphabet alphabet, int classes) {
  std::ranges::replace_if(alphabet, names_blank, "_");
  if (std::ranges::count(alphabet, "_") == 0 && std::ssize(alphabet) + 1 == classes) {
    alphabet.emplace_back("_");
  }
  std::ranges::replace(alphabet, "_", "");
  return std::ssize(alphabet) == classes ? std::optional(alphabet) : std::nullopt;
}

/// RapidOCR's exports carry their own.
std::vector<Alphabet> alphabets_of(const FormatEvidence& evidence) {
  const std::string_view text = evidence.labels_text;
  std::vector<Alphabet> alphabets =
      parse_alphabets(text.empty() ? evidence.metadata("character") : text);
  std::erase_if(alphabets, [](const Alphabet& alphabet) { return alphabet.empty(); });
  return alphabets;
}

/// The count of the alphabet tells which axis holds the classes. Slots may also lie end to end.
std::optional<PeakRules> fit_alphabet(const FormatEvidence& evidence, Meaning meaning,
                                      const Alphabet& alphabet) {
  const auto labels_for = meaning == Meaning::kCtc ? ctc_labels : slot_labels;
  for (const auto& [output, extents] : outputs_of_rank(evidence, 2)) {
    for (const int axis : {1, 0}) {
      if (std::optional<Alphabet> labels = labels_for(alphabet, extents[axis])) {
        return PeakRules{meaning,
                         scores_head(evidence, output, extents[1 - axis], extents[axis], axis == 0),
                         *std::move(labels)};
      }
    }
  }
  const int classes = static_cast<int>(alphabet.size());
  for (const auto& [output, extents] : outputs_of_rank(evidence, 1)) {
    if (meaning == Meaning::kSlots && evidence.is_named && extents[0] % classes == 0) {
      return PeakRules{meaning, scores_head(evidence, output, extents[0] / classes, classes),
                       slot_labels(alphabet, classes).value_or(alphabet)};
    }
  }
  return std::nullopt;
}

std::string explain_misfit(const FormatEvidence& evidence, Meaning meaning,
                           std::span<const Alphabet> alphabets, int output) {
  const std::string shape = to_string(evidence.model.outputs[output].type.shape);
  if (alphabets.empty()) {
    return fmt::format("to read its output of {} as text, give labels: a file with its alphabet",
                       shape);
  }
  const std::size_t count = alphabets.back().size();
  return fmt::format(
      "{} has {} characters, so the output needs an axis of {}, but it is {}",
      evidence.stage.labels.empty() ? "its metadata" : evidence.stage.labels, count,
      meaning == Meaning::kCtc
          ? fmt::format("{} with the blank, or {} with a space too", count + 1, count + 2)
          : std::to_string(count),
      shape);
}

std::optional<FormatMatch> read_text(const FormatEvidence& evidence, Meaning meaning,
                                     FormatMatch match) {
  const std::vector<SqueezedOutput> matrices = outputs_of_rank(evidence, 2);
  const Size input = evidence.input;
  const bool looks_like_text = !matrices.empty() && input.width >= 2 * input.height &&
                               input.height <= kMaxTextHeight &&
                               matrices[0].extents != std::vector{input.height, input.width} &&
                               std::ranges::min(matrices[0].extents) <= input.width / 2;
  if (!evidence.is_named && !looks_like_text) {
    return std::nullopt;
  }
  const auto is_usual = [&](int rows) {
    return (rows <= kMaxUsualSlots) == (meaning == Meaning::kSlots);
  };
  const std::vector<Alphabet> alphabets = alphabets_of(evidence);
  for (const Alphabet& alphabet : alphabets) {
    if (std::optional<PeakRules> rules = fit_alphabet(evidence, meaning, alphabet)) {
      const auto words = std::ranges::count_if(alphabet, is_word);
      match.is_certain = is_usual(rules->head.rows) && words == 0 &&
                         (meaning == Meaning::kCtc || std::ranges::count(alphabet, "_") > 0);
      if (words == 1 && is_word(alphabet[0])) {  // A title would shift every character by one.
        match.refusal =
            fmt::format("{}: its first line, '{}', is no single character as the others are",
                        evidence.stage.labels, alphabet[0]);
      }
      match.decoding = *std::move(rules);
      return match;
    }
  }
  if (matrices.empty()) {
    return std::nullopt;
  }
  const auto& [output, extents] = matrices[0];
  match.is_certain = alphabets.empty() && is_usual(extents[0]) &&
                     evidence.model.probability_outputs.contains(output);
  match.refusal = explain_misfit(evidence, meaning, alphabets, output);
  return match;
}

}  // namespace

std::optional<FormatMatch> read_classify(const FormatEvidence& evidence) {
  constexpr int kImageNetClasses = 1000;
  const auto is_for_classes = [&](const SqueezedOutput& one) {
    const int length = one.extents[0];
    return evidence.model.probability_outputs.contains(one.output) || length == evidence.names ||
           length == evidence.model_names || evidence.model.outputs[one.output].name == "logits" ||
           length == kImageNetClasses;
  };
  const std::optional<SqueezedOutput> scores = only_vector(evidence, is_for_classes);
  if (!scores) {
    return std::nullopt;
  }
  const int length = scores->extents[0];
  const int names = evidence.names > 0 ? evidence.names : evidence.config_names;
  const bool is_ultralytics = evidence.metadata("task") == "classify";
  FormatMatch match{PeakRules{length == 1 && names != 1 ? Meaning::kYesOrNo : Meaning::kClass,
                              scores_head(evidence, scores->output, 1, length)},
                    is_ultralytics ? kUltralytics : kImageNet};
  match.preprocessing.fit = is_ultralytics ? Fit::kCenterCrop : Fit::kStretch;
  match.is_certain = is_ultralytics || length == 1 || is_for_classes(*scores);
  match.uses_hf_settings = !is_ultralytics;
  match.guesses_preprocessing = !is_ultralytics;
  return match;
}

std::optional<FormatMatch> read_heatmaps(const FormatEvidence& evidence) {
  constexpr int kCocoKeypoints = 17;
  const Size input = evidence.input;
  // A network rounds each side on its own.
  const auto covers_input = [&](std::int64_t height, std::int64_t width) {
    return std::min(height, width) > 1 && width <= input.width &&
           std::abs(width * input.height - height * input.width) < input.width + input.height;
  };
  const std::vector<TensorInfo>& outputs = evidence.model.outputs;
  // Of the stacks of an hourglass, the last is the best.
  for (int i = static_cast<int>(outputs.size()) - 1;
       i >= 0 && (evidence.is_named || outputs.size() == 1); --i) {
    const Shape& shape = outputs[i].type.shape;
    if (shape.size() != 4 || shape[0] != 1 || !is_float(outputs[i].type.element)) {
      continue;
    }
    const bool maps_last = !covers_input(shape[2], shape[3]);
    const auto maps = static_cast<int>(shape[maps_last ? 3 : 1]);
    const auto height = static_cast<int>(shape[maps_last ? 1 : 2]);
    const auto width = static_cast<int>(shape[maps_last ? 2 : 3]);
    // Depth and segmentation models give maps too, but mostly of a wide or square scene.
    const bool is_likely =
        maps > 1 && width < input.width && (input.height > input.width || maps == kCocoKeypoints);
    const bool is_depth =
        maps == 1 && 2 * width >= input.width && !evidence.model.probability_outputs.contains(i);
    if (!is_depth && covers_input(height, width) && maps > 0 && maps <= kMaxKeypoints &&
        (is_likely || evidence.is_named)) {
      Preprocessing preprocessing = kImageNet;
      preprocessing.fit = Fit::kLetterbox;  // Their training keeps a person's shape.
      peaks::Head head = scores_head(evidence, i, maps, height * width, maps_last);
      head.scale = peaks::Scale::kAsItIs;
      head.width = width;
      return FormatMatch{.decoding = PeakRules{Meaning::kKeypoints, head},
                         .preprocessing = preprocessing,
                         .is_certain = maps == kCocoKeypoints && input.height > input.width,
                         .uses_hf_settings = true,
                         .margin = 0.125F,
                         .guesses_preprocessing = true};
    }
  }
  return std::nullopt;
}

std::optional<FormatMatch> read_ctc(const FormatEvidence& evidence) {
  const PreprocessOptions& options = evidence.stage.preprocess;
  Preprocessing paddle{.color = ColorOrder::kBgr,
                       .fit = Fit::kFullHeight,
                       .pad = 127.5F,
                       .scale = 1 / 127.5F,
                       .mean = {1, 1, 1}};
  // The padding is 0 after normalising, so it follows the user's own levels.
  if (options.scale != 0 && (options.scale || options.mean)) {
    const std::array<float, 3> mean = options.mean.value_or(paddle.mean);
    paddle.pad = (mean[0] + mean[1] + mean[2]) / 3 / options.scale.value_or(paddle.scale);
  }
  const auto has_paddle_name = [](const TensorInfo& output) {
    return output.name.find(".tmp_") != std::string::npos || output.name.starts_with("fetch_name_");
  };
  const bool is_paddle = std::ranges::any_of(evidence.model.outputs, has_paddle_name);
  return read_text(evidence, Meaning::kCtc,
                   {.preprocessing = paddle, .guesses_preprocessing = !is_paddle});
}

// Such readers are trained on whole plates, which a detector's corners often cut.
std::optional<FormatMatch> read_slots(const FormatEvidence& evidence) {
  return read_text(evidence, Meaning::kSlots,
                   {.preprocessing = {.fit = Fit::kStretch, .pad = 0},
                    .margin = 0.1F,
                    .guesses_preprocessing = true});
}

std::optional<FormatMatch> read_embedding(const FormatEvidence& evidence) {
  const auto says_so = [&](const SqueezedOutput& one) {
    const std::string& name = evidence.model.outputs[one.output].name;
    return name.find("embed") != std::string::npos || name.find("feat") != std::string::npos ||
           name == "pooler_output";
  };
  const std::optional<SqueezedOutput> values = only_vector(evidence, says_so);
  if (!values || values->extents[0] == 1) {
    return std::nullopt;
  }
  return FormatMatch{.decoding = EmbeddingRules{values->output},
                     .preprocessing = kImageNet,
                     .is_certain = says_so(*values),
                     .uses_hf_settings = true,
                     .guesses_preprocessing = true};
}

std::optional<FormatMatch> read_raw(const FormatEvidence& evidence) {
  if (!evidence.is_named) {
    return std::nullopt;
  }
  const RawDecoder& decoder = evidence.stage.decoder;
  const auto* objects = std::get_if<ObjectDecoder>(&decoder);
  const auto* attribute = std::get_if<AttributeDecoder>(&decoder);
  FormatMatch match{RawRules{decoder}, {.fit = Fit::kStretch, .pad = 0, .scale = 1.0F / 255}};
  match.guesses_preprocessing = true;
  if (!(objects != nullptr && *objects) && !(attribute != nullptr && *attribute)) {
    match.refusal =
        "the format raw needs a decoder of your own: set StageConfig::decoder through the C++ API, "
        "or `decoder` in Python; or get the tensors with `framejet infer`";
  }
  return match;
}

}  // namespace framejet
