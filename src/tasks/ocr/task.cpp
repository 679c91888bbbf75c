// Text recognition (OCR) of one line or plate.

#include <algorithm>

#include "tasks/classify/peaks.hpp"
#include "tasks/ocr/alphabet.hpp"
#include "tasks/ocr/two_rows.hpp"

namespace framejet {
namespace {

/// CTC has a row for each time step, and collapses repeats. A slot is one character or a pad.
enum class TextKind { kCtc, kSlots };

/// More than a plate has characters, and fewer than the time steps that CTC needs for a plate.
constexpr int kMaxUsualSlots = 16;
/// A wide input that is taller than this is for scenes, not for lines of text.
constexpr int kMaxTextHeight = 128;

struct TextHead {
  peaks::Head head;
  Alphabet labels;
};

/// Greedy CTC, or one character for each slot. The score is the mean over the characters. A
/// repeated CTC step counts with its best score, since the outer steps are unsure only of the
/// position.
Attribute read_text(TextKind kind, const ResultFilter& filter, std::span<const peaks::Peak> steps) {
  std::string text;
  float sum = 0;
  int characters = 0;
  for (std::size_t step = 0; step < steps.size();) {
    peaks::Peak peak = steps[step++];
    for (; kind == TextKind::kCtc && step < steps.size() && steps[step].index == peak.index;
         ++step) {
      peak.score = std::max(peak.score, steps[step].score);
    }
    if (peak.index >= 0 && !filter.labels[peak.index].empty()) {
      text += filter.labels[peak.index];
      sum += peak.score;
      ++characters;
    }
  }
  text.erase(text.find_last_not_of(' ') + 1);
  text.erase(0, text.find_first_not_of(' '));
  const float score = text.empty() ? 0 : sum / static_cast<float>(characters);
  return {.text = score < filter.min_score ? "" : text, .score = score};
}

/// CTC's classes are a blank, the alphabet and perhaps a space, unless the file places the blank.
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

/// From the labels file, or else from the metadata, where RapidOCR's exports keep it.
std::vector<Alphabet> alphabets_of(const FormatEvidence& evidence) {
  const std::string_view text = evidence.labels_text;
  std::vector<Alphabet> alphabets =
      parse_alphabets(text.empty() ? evidence.metadata("character") : text);
  std::erase_if(alphabets, [](const Alphabet& alphabet) { return alphabet.empty(); });
  return alphabets;
}

/// The alphabet's size shows which axis holds the classes. Slots may also be flattened into one.
std::optional<TextHead> fit_alphabet(const FormatEvidence& evidence, TextKind kind,
                                     const Alphabet& alphabet) {
  const auto labels_for = kind == TextKind::kCtc ? ctc_labels : slot_labels;
  for (const auto& [output, extents] : evidence.outputs_of_rank(2)) {
    for (const int axis : {1, 0}) {
      if (std::optional<Alphabet> labels = labels_for(alphabet, extents[axis])) {
        return TextHead{scores_head(evidence, output, extents[1 - axis], extents[axis], axis == 0),
                        *std::move(labels)};
      }
    }
  }
  const int classes = static_cast<int>(alphabet.size());
  for (const auto& [output, extents] : evidence.outputs_of_rank(1)) {
    if (kind == TextKind::kSlots && evidence.is_named && extents[0] % classes == 0) {
      return TextHead{scores_head(evidence, output, extents[0] / classes, classes),
                      slot_labels(alphabet, classes).value_or(alphabet)};
    }
  }
  return std::nullopt;
}

std::string explain_misfit(const FormatEvidence& evidence, TextKind kind,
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
      kind == TextKind::kCtc
          ? fmt::format("{} with the blank, or {} with a space too", count + 1, count + 2)
          : std::to_string(count),
      shape);
}

std::optional<FormatMatch> match_text(const FormatEvidence& evidence, TextKind kind,
                                      FormatMatch match) {
  const std::vector<SqueezedOutput> matrices = evidence.outputs_of_rank(2);
  const Size input = evidence.input;
  const bool looks_like_text = !matrices.empty() && input.width >= 2 * input.height &&
                               input.height <= kMaxTextHeight &&
                               matrices[0].extents != std::vector{input.height, input.width} &&
                               std::ranges::min(matrices[0].extents) <= input.width / 2;
  if (!evidence.is_named && !looks_like_text) {
    return std::nullopt;
  }
  const auto is_usual = [&](int rows) {
    return (rows <= kMaxUsualSlots) == (kind == TextKind::kSlots);
  };
  const std::vector<Alphabet> alphabets = alphabets_of(evidence);
  for (const Alphabet& alphabet : alphabets) {
    if (std::optional<TextHead> text = fit_alphabet(evidence, kind, alphabet)) {
      const auto words = std::ranges::count_if(alphabet, is_word);
      match.is_certain = is_usual(text->head.rows) && words == 0 &&
                         (kind == TextKind::kCtc || std::ranges::count(alphabet, "_") > 0);
      if (words == 1 && is_word(alphabet[0])) {  // A title would shift every character by one.
        match.refusal = std::make_exception_ptr(
            ConfigError("{}: its first line, '{}', is no single character as the others are",
                        evidence.stage.labels, alphabet[0]));
      }
      match.postprocessor = make_peak_postprocessor(text->head, std::bind_front(read_text, kind));
      match.alphabet = std::move(text->labels);
      return match;
    }
  }
  if (matrices.empty()) {
    return std::nullopt;
  }
  const auto& [output, extents] = matrices[0];
  match.is_certain = alphabets.empty() && is_usual(extents[0]) &&
                     evidence.model.probability_outputs.contains(output);
  match.refusal =
      std::make_exception_ptr(ConfigError("{}", explain_misfit(evidence, kind, alphabets, output)));
  return match;
}

std::optional<FormatMatch> match_ctc(const FormatEvidence& evidence) {
  const PreprocessOptions& options = evidence.stage.preprocess;
  Preprocessing paddle{.color = ColorOrder::kBgr,
                       .fit = Fit::kFullHeight,
                       .pad = 127.5F,
                       .scale = 1 / 127.5F,
                       .mean = {1, 1, 1}};
  // PP-OCR's padding is 0 after normalisation, so it depends on the user's scale and mean.
  if (options.scale != 0 && (options.scale || options.mean)) {
    const std::array<float, 3> mean = options.mean.value_or(paddle.mean);
    paddle.pad = (mean[0] + mean[1] + mean[2]) / 3 / options.scale.value_or(paddle.scale);
  }
  const auto has_paddle_name = [](const TensorInfo& output) {
    return output.name.find(".tmp_") != std::string::npos || output.name.starts_with("fetch_name_");
  };
  const bool is_paddle = std::ranges::any_of(evidence.model.outputs, has_paddle_name);
  return match_text(evidence, TextKind::kCtc,
                    {.preprocessing = paddle, .guesses_preprocessing = !is_paddle});
}

// These models are trained on whole plates, which detected corners often cut: hence the margin.
std::optional<FormatMatch> match_slots(const FormatEvidence& evidence) {
  return match_text(evidence, TextKind::kSlots,
                    {.preprocessing = {.fit = Fit::kStretch, .pad = 0},
                     .guesses_preprocessing = true,
                     .margin = 0.1F});
}

constexpr Format kOcrFormats[] = {
    {.name = "ctc",
     .help = "Text readers trained with CTC, such as PP-OCR",
     .outputs = "one output of 1 x steps x (characters + blank)",
     .recognise = match_ctc,
     .default_size = Size{320, 48}},
    {"slots", "Plate readers with one output row for each character",
     "one output of 1 x slots x characters", match_slots},
};

}  // namespace

extern constexpr Task kOcrTask{.formats = kOcrFormats,
                               .reads_text = true,
                               .kernels = peak_kernels,
                               .plan_regions = find_text_rows,
                               .merge = join_rows,
                               .vote = &Vote::add_text};

}  // namespace framejet
