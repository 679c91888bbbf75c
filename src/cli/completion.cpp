#include "completion.hpp"

#include <algorithm>

#include "commands.hpp"
#include "framejet/error.hpp"
#include "shell_scripts.hpp"
#include "tables.hpp"

namespace framejet::cli {
namespace {

constexpr std::string_view kPathTypes[] = {"",          "DIR",  "FILE",  "MODEL",
                                           "NAME=FILE", "PATH", "TARGET"};

/// The values that a flag or a positional argument accepts; empty if they are not a fixed set.
std::vector<std::string_view> choices_of(std::string_view name) {
  for (const OptionInfo& option : pipeline_options()) {
    if (option.flag == name) {
      return option.key.choices;
    }
  }
  if (name == "--method") {
    return {"mse", "minmax", "percentile", "entropy"};
  }
  return name == "shell" ? std::vector<std::string_view>{"bash", "zsh", "fish"}
                         : std::vector<std::string_view>{};
}

std::string offer(std::string_view word, std::string_view help, std::string_view typed) {
  return word.starts_with(typed) ? fmt::format("{}\t{}\n", word, help) : "";
}

/// Completes an option's value. `lead` is what was typed before the value, such as "--tune=".
std::string offer_values(const OptionOutline& option, std::string_view typed,
                         const std::string& lead = "") {
  const std::vector<std::string_view> choices = choices_of(option.names.front());
  if (choices.empty()) {
    return std::ranges::count(kPathTypes, option.type) > 0 ? "files\n" : "";
  }
  std::string lines;
  for (const std::string_view word : choices) {
    lines += offer(lead + std::string(word), "", typed);
  }
  return lines;
}

const OptionOutline* option_with_value(const CommandOutline& command, std::string_view name) {
  const auto found = std::ranges::find_if(command.options, [&](const OptionOutline& option) {
    return option.takes_value && std::ranges::count(option.names, name) > 0;
  });
  return name.starts_with('-') && found != command.options.end() ? &*found : nullptr;
}

std::string offer_options(const CommandOutline& command, const std::string& typed) {
  if (const std::size_t equals = typed.find('='); equals != std::string::npos) {
    const OptionOutline* option = option_with_value(command, typed.substr(0, equals));
    return option != nullptr ? offer_values(*option, typed, typed.substr(0, equals + 1)) : "";
  }
  std::string lines;
  for (const OptionOutline& option : command.options) {
    for (const std::string& name : option.names) {
      lines += offer(name, option.help, typed);
    }
  }
  return lines;
}

}  // namespace

std::string complete(const CommandOutline& program, std::span<const std::string> words) {
  const std::string typed = words.empty() ? "" : words.back();
  const CommandOutline* command = &program;
  const OptionOutline* awaiting = nullptr;
  for (const std::string& word : words.first(words.empty() ? 0 : words.size() - 1)) {
    const auto named = std::ranges::find(command->commands, word, &CommandOutline::name);
    command = named != command->commands.end() ? &*named : command;
    awaiting = awaiting == nullptr ? option_with_value(*command, word) : nullptr;
  }
  if (awaiting != nullptr) {
    return offer_values(*awaiting, typed);
  }
  if (typed.starts_with('-')) {
    return offer_options(*command, typed);
  }
  for (const OptionOutline& option : command->options) {
    if (!option.names.front().starts_with('-')) {
      return offer_values(option, typed);
    }
  }
  std::string lines;
  for (const CommandOutline& one : command->commands) {
    lines += offer(one.name, one.help, typed);
  }
  return lines;
}

int execute(const CompletionArguments& arguments) {
  for (const auto& [shell, script] : kShellScripts) {
    if (shell == arguments.shell) {
      print_text(script);
      return kExitDone;
    }
  }
  throw ConfigError("unknown shell '{}': use bash, zsh or fish", arguments.shell);
}

}  // namespace framejet::cli
