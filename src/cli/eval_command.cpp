#include "commands.hpp"
#include "framejet/error.hpp"
#include "framejet/evaluate.hpp"
#include "tables.hpp"

namespace framejet::cli {
namespace {

std::string percent(std::optional<double> value) {
  return value ? fmt::format("{:.2f}", *value) : "-";
}

TableRow accuracy_row(std::string name, std::int64_t objects, const Accuracy& accuracy) {
  return {std::to_string(objects),    percent(accuracy.ap),       percent(accuracy.ap50),
          percent(accuracy.ap75),     percent(accuracy.ap_small), percent(accuracy.ap_medium),
          percent(accuracy.ap_large), percent(accuracy.recall),   std::move(name)};
}

}  // namespace

int execute(const EvalArguments& arguments) {
  const StageConfig stage =
      make_stage(arguments.options, evaluation_stage(arguments.model), "max_objects");
  const Evaluation result =
      evaluate(stage, {arguments.images, arguments.truth, arguments.names, arguments.predictions});
  if (arguments.json) {
    print_text(to_json(result) + '\n');
    return kExitDone;
  }

  std::vector<TableRow> rows{
      {"objects", "AP", "AP50", "AP75", "small", "medium", "large", "recall", "class"}};
  for (const Evaluation::Class& one : result.classes) {
    rows.push_back(accuracy_row(one.name, one.objects, one.accuracy));
  }
  rows.push_back(accuracy_row("(all)", result.objects, result.accuracy));
  print_table(">>>>>>>><", rows);
  print_text("\n");
  print_table("<<",
              {{"AP", percent(result.accuracy.ap) + " on " + count_of(result.images, "image")},
               {"model", fmt::format("{:.3f} ms an image on {}", result.model_ms, result.device)},
               {"with reading", fmt::format("{:.1f} images a second", result.images_per_second)}});
  return kExitDone;
}

}  // namespace framejet::cli
