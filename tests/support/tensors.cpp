#include "support/tensors.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace framejet {

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  const Tensor floats = tensor.cast(DataType::kFloat32);
  out << to_string(tensor.type()) << " [";
  for (const float value : floats.values<float>().first(std::min<std::size_t>(tensor.size(), 8))) {
    out << ' ' << value;
  }
  return out << (tensor.size() > 8 ? " ... ]" : " ]");
}

namespace test {
namespace {

double root_mean_square(std::span<const float> values) {
  double sum = 0;
  for (const double value : values) {
    sum += std::isfinite(value) ? value * value : 0;
  }
  return std::sqrt(sum / static_cast<double>(std::max<std::size_t>(values.size(), 1)));
}

class CloseTo : public testing::MatcherInterface<const Tensor&> {
 public:
  CloseTo(Tensor expected, double tolerance)
      : expected_(std::move(expected)), tolerance_(tolerance) {}

  bool MatchAndExplain(const Tensor& actual, testing::MatchResultListener* why) const override {
    if (actual.shape() != expected_.shape()) {
      return false;
    }
    if (!is_float(expected_.element())) {  // A float cannot hold every integer.
      return std::ranges::equal(actual.cast(DataType::kInt64).bytes(),
                                expected_.cast(DataType::kInt64).bytes());
    }
    const Tensor found_floats = actual.cast(DataType::kFloat32);
    const Tensor wanted_floats = expected_.cast(DataType::kFloat32);
    const std::span<const float> found = found_floats.values<float>();
    const std::span<const float> wanted = wanted_floats.values<float>();
    const double typical = root_mean_square(wanted);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const bool same = found[i] == wanted[i] || (std::isnan(found[i]) && std::isnan(wanted[i]));
      const double allowed = tolerance_ * (std::abs(wanted[i]) + typical);
      if (!same && !(std::isfinite(wanted[i]) && std::abs(found[i] - wanted[i]) <= allowed)) {
        *why << "whose element " << i << " is " << found[i] << " instead of " << wanted[i];
        return false;
      }
    }
    return true;
  }

  void DescribeTo(std::ostream* out) const override {
    *out << "is within " << tolerance_ << " of " << expected_;
  }

 private:
  Tensor expected_;
  double tolerance_;
};

}  // namespace

Tensor random_tensor(const Shape& shape, unsigned seed, float low, float high) {
  Tensor tensor({DataType::kFloat32, shape});
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> distribution(low, high);
  std::ranges::generate(tensor.values<float>(), [&] { return distribution(generator); });
  return tensor;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  const Tensor found_floats = actual.cast(DataType::kFloat32).reshaped(expected.shape());
  const Tensor wanted_floats = expected.cast(DataType::kFloat32);
  const std::span<const float> found = found_floats.values<float>();
  const std::span<const float> wanted = wanted_floats.values<float>();
  double difference = 0;
  double norm = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    difference += std::pow(double{found[i]} - wanted[i], 2);
    norm += std::pow(wanted[i], 2);
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

testing::Matcher<const Tensor&> is_close_to(const Tensor& expected, double tolerance) {
  return testing::MakeMatcher(new CloseTo(expected, tolerance));
}

}  // namespace test
}  // namespace framejet
