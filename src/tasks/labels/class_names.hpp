#pragma once

#include "tasks/format_table.hpp"

namespace framejet {

/// The names under `key` in the metadata. Text that is no list of names costs a warning.
std::vector<std::string> names_in_metadata(const ModelDescription& model, const std::string& key);

/// 0 if it gives none, or if nothing but an alphabet or a user's decoder knows.
int count_classes(const Decoding& decoding);

/// Sets the plan's `labels` from the stage's file, which may add a warning. Throws a ConfigError if
/// the file cannot be meant for this model.
void take_label_file(const LabelFile& file, const std::string& path, int classes,
                     bool count_is_known, StagePlan& plan);

/// A model that gives class numbers may give higher ones than its metadata has names for. This lets
/// them through, labelled by their numbers, unless the stage has chosen its `classes`.
void admit_unnamed_classes(const ModelDescription& model, const StageConfig& stage,
                           StagePlan& plan);

}  // namespace framejet
