#include "tracking/vote.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <utility>

#include "base/text/strings.hpp"

namespace framejet {
namespace {

constexpr int kSureReadings = 3;
/// Class votes decay by this factor per reading, but at most once per kClassMemorySeconds. A new
/// class wins after five decays.
constexpr double kClassMemory = 0.85;
constexpr double kClassMemorySeconds = 0.1;
/// A full Tally evicts its weakest candidate.
constexpr std::size_t kMaxCandidates = 16;

/// The model outputs (readings) that voted for one candidate, each weighted by its score.
struct Support {
  double weight = 0;
  double weighted_score = 0;
  std::int64_t readings = 0;

  void add(const Support& other) {
    weight += other.weight;
    weighted_score += other.weighted_score;
    readings += other.readings;
  }

  /// The readings' mean score, times their share of the `total` weight.
  float score_among(double total) const { return static_cast<float>(weighted_score / total); }
};

Support support_of(const Attribute& reading) {
  constexpr double kMinWeight = 1e-3;
  const double score = std::isfinite(reading.score.value_or(1)) ? reading.score.value_or(1) : 0;
  const double weight = std::max(score, kMinWeight);
  return {weight, weight * score, 1};
}

template <typename Choice>
struct Tally {
  struct Candidate {
    Choice choice;
    Support support;
  };

  static bool is_weaker(const Candidate& a, const Candidate& b) {
    return a.support.weight < b.support.weight;
  }

  void add(const Choice& choice, const Support& support) {
    if (auto known = std::ranges::find(candidates, choice, &Candidate::choice);
        known != candidates.end()) {
      known->support.add(support);
      return;
    }
    if (candidates.size() == kMaxCandidates) {
      candidates.erase(std::ranges::min_element(candidates, is_weaker));
    }
    candidates.push_back({choice, support});
  }

  const Candidate& winner() const { return *std::ranges::max_element(candidates, is_weaker); }

  double weight() const {
    double sum = 0;
    for (const Candidate& candidate : candidates) {
      sum += candidate.support.weight;
    }
    return sum;
  }

  std::vector<Candidate> candidates;
};

using Characters = std::vector<std::string>;

double length_of(const std::vector<float>& vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

}  // namespace

struct Vote::State {
  bool votes = true;
  Attribute result;
  std::int64_t agreeing = 0;
  double last_time = 0;
  Tally<Characters> texts;
  Tally<std::pair<std::optional<int>, std::string>> classes;
  std::vector<float> embedding_sum;

  void take_latest(const Attribute& reading) {
    const bool is_same = reading.text == result.text && reading.class_id == result.class_id &&
                         reading.label == result.label;
    agreeing = reading.text == "" ? 0 : (is_same ? agreeing : 0) + 1;
    result = reading;
  }

  void declare(const Support& support, double total) {
    agreeing = support.readings;
    if (result.score) {
      result.score = support.score_among(total);
    }
  }

  /// Votes on the length first, then on each position, since an extra character shifts the rest.
  void vote_on_text(const Attribute& reading) {
    texts.add(split_characters(*reading.text), support_of(reading));
    Tally<std::size_t> lengths;
    for (const auto& [characters, support] : texts.candidates) {
      lengths.add(characters.size(), support);
    }
    const std::size_t length = lengths.winner().choice;
    Support weakest = lengths.winner().support;
    result = reading;
    result.text->clear();
    for (std::size_t place = 0; place < length; ++place) {
      Tally<std::string_view> here;
      for (const auto& [characters, support] : texts.candidates) {
        if (characters.size() == length) {
          here.add(characters[place], support);
        }
      }
      const auto& [character, support] = here.winner();
      *result.text += character;
      weakest.weighted_score = std::min(weakest.weighted_score, support.weighted_score);
      weakest.readings = std::min(weakest.readings, support.readings);
    }
    declare(weakest, texts.weight());
  }

  void vote_on_class(const Attribute& reading, double time) {
    const double elapsed = time - std::exchange(last_time, time);
    const double steps = elapsed > 0 ? std::min(elapsed / kClassMemorySeconds, 1.0) : 1;
    const double memory = std::pow(kClassMemory, steps);
    for (auto& [choice, support] : classes.candidates) {
      support.weight *= memory;
      support.weighted_score *= memory;
    }
    // Evict decayed classes, so that their old readings do not count towards `is_sure`.
    std::erase_if(classes.candidates, [&, total = classes.weight()](const auto& candidate) {
      return candidate.support.weight < 0.01 * steps * total;
    });
    classes.add({reading.class_id, reading.label}, support_of(reading));
    const auto& [choice, support] = classes.winner();
    result = reading;
    result.class_id = choice.first;
    result.label = choice.second;
    declare(support, classes.weight());
  }

  void average_embedding(const std::vector<float>& embedding) {
    if (std::isfinite(length_of(embedding))) {
      if (embedding_sum.size() != embedding.size()) {
        embedding_sum.assign(embedding.size(), 0);
      }
      std::ranges::transform(embedding_sum, embedding, embedding_sum.begin(), std::plus());
    }
    if (const double length = length_of(embedding_sum); length > 0) {
      result.embedding = embedding_sum;
      for (float& value : result.embedding) {
        value /= length;
      }
    }
  }
};

Vote::Vote(bool votes) : state_(std::make_unique<State>()) { state_->votes = votes; }
Vote::Vote(Vote&&) noexcept = default;
Vote& Vote::operator=(Vote&&) noexcept = default;
Vote::~Vote() = default;

void Vote::add_latest(const Attribute& reading, double /*time*/) { state_->take_latest(reading); }

void Vote::add_class(const Attribute& reading, double time) {
  if (state_->votes) {
    state_->vote_on_class(reading, time);
  } else {
    state_->take_latest(reading);
  }
}

void Vote::add_text(const Attribute& reading, double /*time*/) {
  if (state_->votes && reading.text && !reading.text->empty()) {
    state_->vote_on_text(reading);
  } else if (state_->texts.candidates.empty()) {  // An empty text does not erase earlier votes.
    state_->take_latest(reading);
  }
}

void Vote::add_embedding(const Attribute& reading, double /*time*/) {
  state_->take_latest(reading);
  state_->average_embedding(reading.embedding);
}

void Vote::add(const Attribute& reading, double time) {
  if (reading.text) {
    add_text(reading, time);
  } else if (reading.class_id || !reading.label.empty()) {
    add_class(reading, time);
  } else {
    add_latest(reading, time);
  }
  if (!reading.embedding.empty()) {
    state_->average_embedding(reading.embedding);
  }
}

const Attribute& Vote::result() const { return state_->result; }

bool Vote::is_sure(float score) const {
  return state_->agreeing >= kSureReadings && state_->result.score.value_or(1) >= score;
}

}  // namespace framejet
