#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// The scripts in shells/ know no option. They ask the command, which reads its own definitions.

namespace framejet::cli {

/// The scripts put it before the words that have been typed.
inline constexpr std::string_view kCompleteWord = "__complete";

struct OptionOutline {
  std::vector<std::string> names;  ///< With their dashes, the long ones first.
  std::string help;
  std::string type;  ///< What the help calls its value, such as FILE.
  bool takes_value = false;
};

struct CommandOutline {
  std::string name;
  std::string help;
  std::vector<OptionOutline> options;  ///< Positional arguments too.
  std::vector<CommandOutline> commands;
};

/// What the last of `words` may become: the one line "files" if it is a path, which the shell
/// completes. Otherwise a line for each word, with a tab and its description.
std::string complete(const CommandOutline& program, std::span<const std::string> words);

}  // namespace framejet::cli
