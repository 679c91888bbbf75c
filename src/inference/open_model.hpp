#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "framejet/config.hpp"
#include "model/model.hpp"

namespace framejet {

/// What `open` gives without a size. If that fails for open extents and the model reads a line of
/// text, by its `format` or by its looks, the line gets its usual size.
Model open_at_usual_size(std::string_view format,
                         const std::function<Model(std::optional<Size>)>& open);

/// At the size that the stage names, or else at the usual one.
Model open_stage_model(const StageConfig& stage);

}  // namespace framejet
