#pragma once

#include <span>
#include <string>
#include <vector>

#include "framejet/preprocess.hpp"
#include "framejet/results.hpp"
#include "framejet/tensor.hpp"
#include "tasks/classify/peaks.cuh"

namespace framejet {

/// How the peaks of an output's rows become an attribute.
struct PeakRules {
  enum class Meaning {
    kClass,
    kYesOrNo,  ///< One probability: that of the second of two classes.
    kCtc,      ///< A run of equal steps is one character.
    kSlots,
    kKeypoints,
  };

  Meaning meaning = Meaning::kClass;
  peaks::Head head{};
  std::vector<std::string> labels;    ///< One for each class. A blank's or a pad's is empty.
  std::vector<unsigned char> wanted;  ///< A flag for each label. If empty, all are.
  float min_score = 0;
  Size input;

  /// The flags for the values of a row, or none if any may be its peak.
  std::span<const unsigned char> wanted_values() const {
    return meaning == Meaning::kYesOrNo ? std::span<const unsigned char>() : wanted;
  }
};

/// One for each row of one item's output.
std::vector<peaks::Peak> find_peaks(const PeakRules& rules, std::span<const Tensor> outputs);

/// Keypoints are in pixels of the model's input.
Attribute read_peaks(const PeakRules& rules, std::span<const peaks::Peak> found);

}  // namespace framejet
