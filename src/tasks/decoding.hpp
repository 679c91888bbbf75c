#pragma once

#include <span>
#include <variant>
#include <vector>

#include "framejet/decoder.hpp"
#include "tasks/detect/box_decoder.hpp"
#include "tasks/pose/peak_decoder.hpp"

namespace framejet {

struct EmbeddingRules {
  int output = 0;
};

/// The user's own decoder, and what to keep of its objects.
struct RawRules {
  RawDecoder decoder;
  std::vector<unsigned char> wanted;  ///< A flag for each class.
  float min_score = 0;
  int max_objects = 0;
};

/// How a model's outputs are read.
using Decoding = std::variant<BoxRules, PeakRules, EmbeddingRules, RawRules>;

/// What one item's outputs say, in pixels of the model's input.
struct Decoded {
  std::vector<Detection> objects;  ///< The best first.
  Attribute attribute;
};

/// Of the outputs it needs only those that the decoding names: all of them for a user's decoder.
Decoded decode(const Decoding& decoding, std::span<const Tensor> outputs);

}  // namespace framejet
