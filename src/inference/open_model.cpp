#include "inference/open_model.hpp"

#include "framejet/error.hpp"
#include "inference/describe_model.hpp"

namespace framejet {
namespace {

/// PP-OCR's. It fills only the extents that are open.
constexpr Size kUsualTextLine{320, 48};

std::optional<Model> open_for_text(std::string_view format,
                                   const std::function<Model(std::optional<Size>)>& open) try {
  Model model = open(kUsualTextLine);
  if (format == "ctc" || plan_inputs(describe_model(model), {}).format == "ctc") {
    return model;
  }
  return std::nullopt;
} catch (const Error&) {  // The first error says more.
  return std::nullopt;
}

}  // namespace

Model open_at_usual_size(std::string_view format,
                         const std::function<Model(std::optional<Size>)>& open) {
  try {
    return open(std::nullopt);
  } catch (const ConfigError&) {
    if (format.empty() || format == "ctc") {
      if (std::optional<Model> model = open_for_text(format, open)) {
        return *std::move(model);
      }
    }
    throw;
  }
}

Model open_stage_model(const StageConfig& stage) {
  const auto open = [&](std::optional<Size> size) {
    return open_model(stage.model, stage.engine, size);
  };
  return stage.preprocess.size ? open(stage.preprocess.size)
                               : open_at_usual_size(stage.format, open);
}

}  // namespace framejet
