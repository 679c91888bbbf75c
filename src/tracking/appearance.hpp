#pragma once

#include <optional>
#include <span>
#include <vector>

namespace framejet {

/// False for an empty, zero or NaN embedding.
bool is_unit_vector(std::span<const float> vector);

/// A moving average of a track's re-identification embeddings.
class Appearance {
 public:
  bool empty() const { return mean_.empty(); }
  /// `time` is in seconds, and must increase.
  void add(std::span<const float> seen, double time);
  /// Cosine similarity. Empty if there is no average yet, or the sizes differ.
  std::optional<float> similarity(std::span<const float> seen) const;

 private:
  std::vector<float> mean_;
  float length_ = 0;
  int count_ = 0;
  double last_time_ = 0;
};

/// Learns same-object and different-object cosine similarities online, from continued tracks and
/// from pairs in one frame. They vary by model and scene: OSNet finds all cars alike.
class SimilarityScale {
 public:
  void add_same(float similarity) { same_.add(similarity); }
  void add_different(float similarity) { different_.add(similarity); }

  /// Whether same-object and different-object similarities are far enough apart to use.
  bool is_discriminative() const;

  // The next three need `is_discriminative()`.

  /// 0 at the mean for different objects, and 1 at the mean for the same object.
  float normalised(float similarity) const;
  bool is_surely_same(float similarity) const;
  bool is_surely_different(float similarity) const;

 private:
  struct Distribution {
    void add(float sample);
    float deviation() const;

    float mean = 0;
    float variance = 0;
    int count = 0;
  };

  // The priors are OSNet's figures for people.
  Distribution same_{0.9F, 0.002F};
  Distribution different_{0.5F, 0.01F};
};

}  // namespace framejet
