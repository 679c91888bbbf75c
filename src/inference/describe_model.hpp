#pragma once

#include "model/model.hpp"
#include "vision/formats.hpp"

namespace framejet {

/// What vision/formats.hpp needs to know of a model.
ModelDescription describe_model(const Model& model);

}  // namespace framejet
