#pragma once

#include "model/model.hpp"
#include "tasks/formats.hpp"

namespace framejet {

/// What tasks/formats.hpp needs to know of a model.
ModelDescription describe_model(const Model& model);

}  // namespace framejet
