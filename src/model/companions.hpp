#pragma once

#include <map>
#include <string>

#include "model/model_folder.hpp"

namespace framejet {

/// Adds what Hugging Face's files beside a model say, where its own metadata does not:
///
///     config.json                id2label, in the form of `names`; from timm, also the next row
///     preprocessor_config.json   imgsz, and preprocess.scale, .mean, .std, .color, .fit, .pad,
///                                .zoom (as a Fitting's) and .file (the name of the file)
///
/// Either may be missing. A config.json may be another program's, so one that cannot be used costs
/// only a warning. For the other file it is a ModelError.
void add_companions(const ModelFolder& folder, std::map<std::string, std::string>& metadata);

}  // namespace framejet
