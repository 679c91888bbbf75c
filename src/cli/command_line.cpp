#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <sstream>

#include "completion.hpp"
#include "framejet/error.hpp"
#include "framejet/log.hpp"
#include "framejet/version.hpp"

namespace framejet::cli {
namespace {

constexpr const char* kModelHelp = "An ONNX or .fje file, or hf://owner/repo/file";

constexpr const char* kRunFooter = R"(Examples:
  framejet run clip.mp4 --model yolov8n.onnx --track --out results.jsonl --out annotated.mp4
  framejet run videos/ --model yolov8n.onnx --classes car,bus --out 'out/{source}.jsonl'
  framejet run photos/ --model yolov8n.onnx --out 'out/{file}.jpg'
  framejet run pipeline.yaml --set stages.vehicles.score=0.4)";

template <typename Value>
CLI::Option* add(CLI::App& command, const char* name, const char* type, Value& value,
                 const char* help) {
  return command.add_option(name, value, help)->type_name(type);
}

/// The flag takes one value each time that it is given, so a positional source may follow.
CLI::Option* add_repeatable(CLI::App& command, const char* name, const char* type,
                            std::vector<std::string>& values, const char* help) {
  return add(command, name, type, values, help)->allow_extra_args(false);
}

void add_log_options(CLI::App& command) {
  command.add_flag_callback(
      "-q,--quiet", [] { set_log_level(LogLevel::kWarning); }, "Log only warnings and errors");
  command.add_flag_callback(
      "-v,--verbose", [] { set_log_level(LogLevel::kDebug); }, "Log details too");
}

void add_engine_options(CLI::App& command, EngineArguments& engine) {
  command.option_defaults()->group("Engine");
  add(command, "--device", "DEVICE", engine.device,
      "auto (default), cpu, cuda, cuda:N, or the slow reference;\n"
      "a run spreads its sources over a list, as in cuda:0,cuda:1");
  add(command, "--precision", "NAME", engine.precision,
      "On a GPU: fp16 (default), tf32 or fp32; anywhere, with scales: int8");
  add(command, "--batch", "N", engine.batch, "The most items in one batch");
  add_repeatable(command, "--shape", "NAME=SHAPE", engine.shapes,
                 "Fix an open input shape, as in images=1x3x640x640;\n"
                 "or give a range, as NAME=SMALLEST:USUAL:LARGEST");
  add(command, "--tune", "LEVEL", engine.tune, "Time GPU kernels: off, quick (default) or full");
  add_repeatable(command, "--layer-precision", "PATTERN=NAME", engine.layer_precisions,
                 "Give layers a precision of their own, as in '/decoder/*=fp32'");
  add_repeatable(command, "--plugin", "FILE", engine.plugins,
                 "A shared library with custom operators");
  add(command, "--libraries", "LIST", engine.libraries,
      "cublaslt, cudnn or none: whose kernels may compete (default: both with --tune full)");
  add(command, "--max-memory", "SIZE", engine.max_memory,
      "The most GPU memory for a model, as in 2GiB");
  add(command, "--calibration", "FILE", engine.calibration,
      "Run in int8, with scales from `calibrate` or a TensorRT calibration cache");
}

void add_class_options(CLI::App& command, StageArguments& stage) {
  add(command, "--format", "NAME", stage.format,
      "Such as yolov8 or yolox, if the model does not settle it");
  add(command, "--labels", "FILE", stage.labels, "Class names, one on each line");
  add_repeatable(command, "--classes", "LIST", stage.classes, "Keep only these, as in person,car")
      ->delimiter(',');
}

void describe_run(CLI::App& command, RunArguments& run) {
  add(command, "source", "", run.inputs,
      "Videos, images, folders, patterns, URLs or V4L2 devices; and a PIPELINE.yaml");
  add_repeatable(command, "-o,--out", "TARGET", run.outputs,
                 ".jsonl, .txt (MOTChallenge), .mp4 or .jpg; standard output if none.\n"
                 "It may hold {source}; and for images, {frame} or {file}");
  add(command, "--stats", "FILE", run.stats, "Write the summary as JSON");
  add(command, "--max-frames", "N", run.max_frames, "Read at most N frames of each source");
  add(command, "--decode", "MODE", run.decode, "auto (default), hardware or software");
  add_repeatable(command, "--set", "KEY=VALUE", run.settings, "Change a key of the pipeline file");
  add(command, "--listen", "HOST:PORT", run.listen, "Serve the live view, metrics and sources");
  add(command, "--max-watts", "W", run.max_watts, "Skip frames of live sources above this power");
  add(command, "--max-celsius", "C", run.max_celsius, "The same, above this temperature");

  command.option_defaults()->group("Sources");
  SourceArguments& source = run.source;
  command.add_flag("--realtime", source.realtime,
                   "Play video files at their own rate, like cameras");
  command.add_flag("--loop", source.loop, "Play video files again and again");
  add(command, "--user", "NAME", source.user, "For cameras and other URLs");
  add(command, "--password", "TEXT", source.password,
      "Shells keep it in their history; a pipeline file can read it from a variable");
  add(command, "--transport", "NAME", source.transport, "For RTSP: tcp (default) or udp");
  add(command, "--timeout", "TIME", source.timeout,
      "A camera that is silent for this long is down (3s)");
  command.add_flag_function(
      "--live,!--no-live", [&](std::int64_t count) { source.live = count > 0; },
      "Whether URLs are cameras, which are opened again when they end");

  command.option_defaults()->group("Stage");
  StageArguments& stage = run.stage;
  add(command, "-m,--model", "MODEL", stage.model, kModelHelp);
  add_class_options(command, stage);
  add(command, "--score", "X", stage.score, "The least score to report (0.25)");
  add(command, "--iou", "X", stage.iou, "The overlap at which the weaker box is dropped (0.45)");
  command.add_flag("--track", stage.track, "Give objects ids that last from frame to frame");
  add_repeatable(command, "--start", "X1,Y1,X2,Y2", run.starts,
                 "A box to follow, for a single-object model");
  add_engine_options(command, run.engine);
  command.footer(kRunFooter);
}

void describe_infer(CLI::App& command, InferArguments& infer) {
  add(command, "model", "", infer.model, kModelHelp)->required();
  add_repeatable(command, "--input", "NAME=FILE", infer.inputs, "A .npy file for each input");
  add(command, "-o,--out", "DIR", infer.folder, "For output_0.npy, output_1.npy...")->required();
  add_engine_options(command, infer.engine);
}

void describe_build(CLI::App& command, BuildArguments& build) {
  add(command, "model", "", build.model, kModelHelp)->required();
  add(command, "-o,--out", "FILE", build.path, "The engine file, such as model.fje")->required();
  add_engine_options(command, build.engine);
}

void describe_inspect(CLI::App& command, InspectArguments& inspect) {
  add(command, "model", "", inspect.model, kModelHelp)->required();
  add_engine_options(command, inspect.engine);
}

void describe_check(CLI::App& command, CheckArguments& check) {
  add(command, "model", "", check.stage.model, kModelHelp)->required();
  add(command, "source", "", check.source, "A video, image, folder or pattern; noise if none");
  add(command, "--frames", "N", check.frames, "How many of its frames (2)");
  add(command, "--format", "NAME", check.stage.format,
      "For the preprocessing, if the model does not settle it");
  add_repeatable(command, "--set", "KEY=VALUE", check.settings,
                 "Change the preprocessing, as in preprocess.scale=1");
  add_repeatable(command, "--input", "NAME=FILE", check.inputs,
                 "A .npy file for each input, in place of a source");
  add(command, "--tolerance", "X", check.tolerance,
      "The relative error that counts as drift (0.03; fp32: 0.0001; int8: 0.5)");
  add_engine_options(command, check.engine);
}

void describe_bench(CLI::App& command, BenchArguments& bench) {
  add(command, "model", "", bench.model, kModelHelp)->required();
  add(command, "--seconds", "X", bench.seconds, "How long to measure (2)");
  command.add_flag("--json", bench.json, "Print JSON");
  add_engine_options(command, bench.engine);
}

void describe_eval(CLI::App& command, EvalArguments& eval) {
  add(command, "model", "", eval.stage.model, kModelHelp)->required();
  add(command, "images", "", eval.images, "A folder, a pattern or one image")->required();
  add(command, "--truth", "PATH", eval.truth, "A COCO JSON file, or a folder of YOLO text labels")
      ->required();
  add(command, "--names", "FILE", eval.names, "What the numbers of YOLO labels stand for");
  add(command, "--predictions", "FILE", eval.predictions, "Write the boxes as COCO results");
  command.add_flag("--json", eval.json, "Print JSON");

  command.option_defaults()->group("Stage");
  add_class_options(command, eval.stage);
  add(command, "--score", "X", eval.stage.score, "The least score that counts (0.01)");
  add(command, "--iou", "X", eval.stage.iou,
      "The overlap at which the weaker box is dropped (0.65)");
  add_repeatable(command, "--set", "KEY=VALUE", eval.settings,
                 "Change max_objects (100) or the preprocessing, as in preprocess.scale=1");
  add_engine_options(command, eval.engine);
}

void describe_calibrate(CLI::App& command, CalibrateArguments& calibrate) {
  add(command, "model", "", calibrate.model, "A model, or a PIPELINE.yaml")->required();
  add(command, "source", "", calibrate.sources, "Images, folders, patterns or videos");
  add(command, "-o,--out", "FILE", calibrate.path,
      "Scales as .json, a Q/DQ model as .onnx, or a TensorRT .cache")
      ->required();
  add(command, "--stage", "NAME", calibrate.stage_name,
      "Of the pipeline file; a child gets its crops");
  add(command, "--method", "NAME", calibrate.method,
      "mse (default), minmax, percentile or entropy");
  add(command, "--percentile", "X", calibrate.percentile, "For that method (99.999)");
  add(command, "--search", "N", calibrate.search_items,
      "Measure each layer on N items (32; on a CPU, 8); 0 keeps none in fp16");
  add(command, "--tolerance", "X", calibrate.tolerance, "The error to stay below (0.06)");
  add(command, "--max-frames", "N", calibrate.max_frames, "Read at most N frames of each source");
  add(command, "--format", "NAME", calibrate.stage.format, "If the model does not settle it");
  add(command, "--labels", "FILE", calibrate.stage.labels,
      "The alphabet of a model that reads text");
  add_repeatable(command, "--set", "KEY=VALUE", calibrate.settings,
                 "Change a key of the pipeline file, or the preprocessing: preprocess.scale=1");
  add_engine_options(command, calibrate.engine);
}

void describe_completion(CLI::App& command, CompletionArguments& completion) {
  add(command, "shell", "", completion.shell, "bash, zsh or fish")->required();
  command.footer("Example:\n  source <(framejet completion bash)");
}

CommandOutline outline_of(const CLI::App& app) {
  CommandOutline outline{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    const std::string& help = option->get_description();
    OptionOutline& one = outline.options.emplace_back();
    one.help = help.substr(0, help.find('\n'));
    one.type = option->get_type_name();
    one.takes_value = option->get_items_expected_max() > 0;
    for (const std::string& name : option->get_lnames()) {
      one.names.push_back("--" + name);
    }
    for (const std::string& name : option->get_snames()) {
      one.names.push_back('-' + name);
    }
    if (option->get_positional()) {
      one.names.push_back(option->get_name());
    }
  }
  for (const CLI::App* command : app.get_subcommands({})) {
    outline.commands.push_back(outline_of(*command));
  }
  return outline;
}

void check_command_word(const CLI::App& app, const std::vector<std::string>& words) {
  const std::vector<const CLI::App*> commands = app.get_subcommands({});
  std::string names = commands.front()->get_name();
  for (std::size_t i = 1; i < commands.size(); ++i) {
    names += (i + 1 < commands.size() ? ", " : " or ") + commands[i]->get_name();
  }
  if (words.empty()) {
    throw ConfigError("a command is needed: {}; see --help", names);
  }
  if (!words[0].starts_with('-') &&
      std::ranges::count(commands, words[0], &CLI::App::get_name) == 0) {
    throw ConfigError("unknown command '{}': use {}", words[0], names);
  }
}

/// CLI11 would read a folder named "[2024]" as a list.
void keep_bracketed_paths(std::vector<std::string>& words) {
  for (std::string& word : words) {
    std::error_code is_no_path;
    if (word.starts_with('[') && word.ends_with(']') && std::filesystem::exists(word, is_no_path)) {
      word.insert(0, "./");
    }
  }
}

}  // namespace

Arguments parse_arguments(std::vector<std::string> words) {
  CLI::App app("Detections and tracks from video, with the ONNX models that you have.", "framejet");
  app.set_version_flag("--version", fmt::format("framejet {}", version()), "Print the version");
  app.footer("Exit status: 0 done; 1 a source, model or output failed; 2 wrong usage.");
  app.require_subcommand(1);
  add_log_options(app);

  Arguments chosen;
  const auto add_command = [&](const char* name, const char* help, auto& arguments) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    command.callback([&] { chosen = arguments; });
    add_log_options(command);
    return command;
  };
  RunArguments run;
  InferArguments infer;
  BuildArguments build;
  InspectArguments inspect;
  CheckArguments check;
  BenchArguments bench;
  EvalArguments eval;
  CalibrateArguments calibrate;
  DoctorArguments doctor;
  CompletionArguments completion;
  describe_run(add_command("run", "Detect and track objects in videos and images", run), run);
  describe_infer(add_command("infer", "Run a model on raw tensors", infer), infer);
  describe_build(add_command("build", "Compile and tune a model ahead of time", build), build);
  describe_inspect(add_command("inspect", "Show a model's layers and memory", inspect), inspect);
  describe_check(add_command("check", "Compare each layer with the FP32 reference", check), check);
  describe_bench(add_command("bench", "Time a model and its layers", bench), bench);
  describe_eval(add_command("eval", "Score a detector on labelled images", eval), eval);
  describe_calibrate(add_command("calibrate", "Find a model's INT8 scales", calibrate), calibrate);
  add_command("doctor", "Show what this machine has, and what it lacks", doctor);
  describe_completion(add_command("completion", "Print a shell's completion script", completion),
                      completion);

  if (!words.empty() && words[0] == kCompleteWord) {
    return PrintArguments{complete(outline_of(app), std::span(words).subspan(1))};
  }
  check_command_word(app, words);
  keep_bracketed_paths(words);
  std::ranges::reverse(words);  // CLI11 takes the words in reverse.
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text, text);
    return PrintArguments{text.str()};
  } catch (const CLI::Error& error) {
    throw ConfigError("{}; see --help", error.what());
  }
  return chosen;
}

}  // namespace framejet::cli
