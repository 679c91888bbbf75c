#include "tracking/appearance.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace framejet {
namespace {

/// The time constant of a track's moving average, and the cap on one sample's weight.
constexpr double kAppearanceSeconds = 1;
constexpr double kMaxSampleShare = 0.1;
/// The window of SimilarityScale's moving averages, in samples.
constexpr int kScaleMemory = 1000;
/// The weight of SimilarityScale's initial means and variances, in samples.
constexpr int kGuessSamples = 3;

/// Eight partial sums let the compiler vectorise the loop.
float dot(std::span<const float> a, std::span<const float> b) {
  std::array<float, 8> sums{};
  const std::size_t whole = a.size() / sums.size() * sums.size();
  for (std::size_t i = 0; i < whole; i += sums.size()) {
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < sums.size(); ++lane) {
      sums[lane] += a[i + lane] * b[i + lane];
    }
  }
  return std::inner_product(a.begin() + whole, a.end(), b.begin() + whole,
                            std::accumulate(sums.begin(), sums.end(), 0.0F));
}

}  // namespace

bool is_unit_vector(std::span<const float> vector) {
  return std::abs(dot(vector, vector) - 1) < 0.1F;
}

void Appearance::add(std::span<const float> seen, double time) {
  count_ = mean_.size() == seen.size() ? std::min(count_ + 1, kScaleMemory) : 1;
  mean_.resize(seen.size());
  const double by_time = (time - std::exchange(last_time_, time)) / kAppearanceSeconds;
  const auto share = static_cast<float>(std::max(1.0 / count_, std::min(by_time, kMaxSampleShare)));
  for (std::size_t i = 0; i < seen.size(); ++i) {
    mean_[i] += share * (seen[i] - mean_[i]);
  }
  length_ = std::sqrt(dot(mean_, mean_));
}

std::optional<float> Appearance::similarity(std::span<const float> seen) const {
  if (length_ == 0 || seen.size() != mean_.size()) {
    return std::nullopt;
  }
  return dot(mean_, seen) / length_;
}

void SimilarityScale::Distribution::add(float sample) {
  count = std::min(count + 1, kScaleMemory);
  const float share = 1.0F / (count + kGuessSamples);
  const float residual = sample - mean;
  mean += share * residual;
  variance = (1 - share) * (variance + share * residual * residual);
}

float SimilarityScale::Distribution::deviation() const { return std::sqrt(variance); }

bool SimilarityScale::is_discriminative() const {
  constexpr float kMinGap = 0.02F;
  const float noise = 1.5F * (same_.deviation() + different_.deviation());
  return same_.count >= kGuessSamples && same_.mean - different_.mean > std::max(noise, kMinGap);
}

float SimilarityScale::normalised(float similarity) const {
  return (similarity - different_.mean) / (same_.mean - different_.mean);
}

bool SimilarityScale::is_surely_same(float similarity) const {
  return normalised(similarity) > 0.5F && similarity > different_.mean + 2 * different_.deviation();
}

bool SimilarityScale::is_surely_different(float similarity) const {
  // Self-similarity has a long lower tail, since objects turn and get occluded.
  return normalised(similarity) < 0.25F && similarity < same_.mean - 4 * same_.deviation();
}

}  // namespace framejet
