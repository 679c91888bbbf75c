#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/backend.hpp"
#include "tasks/decoding.hpp"

namespace framejet {

/// Says how far a model's outputs are from those that it should give, as CalibrationReport defines
/// it. It needs no labels. The outputs are the visible ones, with their values' types.
class OutputComparer {
 public:
  OutputComparer(std::optional<Decoding> decoding, std::vector<Item> expected);

  // `found` has the outputs for each of the expected items.
  double squared_error(std::span<const Item> found) const;
  std::optional<double> agreement(std::span<const Item> found) const;

 private:
  std::optional<Decoding> decoding_;
  std::vector<Item> expected_;
  std::vector<std::vector<Detection>> boxes_;  ///< By item; empty if a detector found none at all.
};

}  // namespace framejet
