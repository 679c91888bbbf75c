#include <algorithm>

#include "commands.hpp"
#include "framejet/error.hpp"
#include "framejet/measure.hpp"
#include "framejet/npy.hpp"
#include "tables.hpp"

namespace framejet::cli {
namespace {

std::vector<TableRow> drift_summary(const Check& result) {
  if (!result.first_drift) {
    return {{"verdict", fmt::format("no layer drifts past {:.0e}", result.tolerance)}};
  }
  const std::span so_far(result.layers.data(), *result.first_drift + 1);
  const Check::Layer& culprit = *std::ranges::max_element(so_far, {}, &Check::Layer::own_error);
  std::vector<TableRow> rows{
      {"first drift", fmt::format("{} ({}): {:.1e}, past {:.0e}", so_far.back().name,
                                  so_far.back().operation, so_far.back().error, result.tolerance)},
      {"most rounding", fmt::format("{} ({}): {:.1e} of its own", culprit.name, culprit.operation,
                                    culprit.own_error)}};
  if (result.precision != Precision::kFp32) {
    rows.push_back(
        {"remedy", "give these, and the layers just before them, --layer-precision 'NAME=fp32'"});
  }
  return rows;
}

}  // namespace

int execute(const CheckArguments& arguments) {
  const StageConfig stage = make_stage(arguments.options, {.model = arguments.model});
  CheckOptions options{arguments.source, arguments.frames, {}, arguments.tolerance};
  for (const auto& [name, file] : name_input_files(arguments.inputs)) {
    options.inputs[name] = read_npy(file);
  }
  const Check result = check(stage, options);

  std::vector<TableRow> layers = {{"error", "own", "largest", "stored", "operation", "layer"}};
  for (const Check::Layer& layer : result.layers) {
    layers.push_back({fmt::format("{:.1e}", layer.error), fmt::format("{:.1e}", layer.own_error),
                      fmt::format("{:.3g}", layer.largest), std::string(to_string(layer.stored)),
                      layer.operation, layer.name});
  }
  print_table(">>><<<", layers);
  print_text("\n");
  std::vector<TableRow> facts = drift_summary(result);
  facts.insert(facts.begin(), {"checked", fmt::format("{} in {}, on {}", result.device,
                                                      to_string(result.precision),
                                                      count_of(result.items, "item"))});
  print_table("<<", facts);
  return result.first_drift ? kExitFailed : kExitDone;
}

}  // namespace framejet::cli
