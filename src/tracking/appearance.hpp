#pragma once

#include <optional>
#include <span>
#include <vector>

namespace framejet {

/// Whether it is a unit vector, and so neither empty, nor zero, nor NaN.
bool is_unit_vector(std::span<const float> vector);

/// How a track has looked of late.
class Appearance {
 public:
  bool empty() const { return mean_.empty(); }
  /// `time` is in seconds, and later with each call.
  void add(std::span<const float> seen, double time);
  /// The cosine of their angle, if both are there.
  std::optional<float> similarity(std::span<const float> seen) const;

 private:
  std::vector<float> mean_;
  float length_ = 0;
  int count_ = 0;
  double last_time_ = 0;
};

/// What a similarity means differs between models and scenes: OSNet finds all cars alike. So it is
/// learned, from tracks that continue and from objects that are in view together.
class SimilarityScale {
 public:
  void add_same(float similarity) { same_.add(similarity); }
  void add_different(float similarity) { different_.add(similarity); }

  /// Whether the two kinds are far enough apart to be told from each other.
  bool is_discriminative() const;

  // The rest is for a scale that is telling.

  /// 0 for the usual stranger, and 1 for an object as it usually looks in its next frame.
  float normalised(float similarity) const;
  bool is_surely_same(float similarity) const;
  bool is_surely_different(float similarity) const;

 private:
  /// Of the recent samples.
  struct Distribution {
    void add(float sample);
    float deviation() const;

    float mean = 0;
    float variance = 0;
    int count = 0;
  };

  // OSNet's figures for people are the first guess.
  Distribution same_{0.9F, 0.002F};
  Distribution different_{0.5F, 0.01F};
};

}  // namespace framejet
