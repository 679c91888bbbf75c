#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Shell completion. The scripts in shells/ list no options: they ask the command on each Tab.

namespace framejet::cli {

/// The hidden command that the scripts call, followed by the words typed so far.
inline constexpr std::string_view kCompleteWord = "__complete";

struct OptionOutline {
  std::vector<std::string> names;  ///< With their dashes, the long ones first.
  std::string help;
  std::string type;  ///< The value's placeholder in the help, such as FILE.
  bool takes_value = false;
};

struct CommandOutline {
  std::string name;
  std::string help;
  std::vector<OptionOutline> options;  ///< Includes the positional arguments.
  std::vector<CommandOutline> commands;
};

/// The completions of the last of `words`, each as a line with a tab and a description. For a path
/// it is the single line "files", which tells the script to complete file names.
std::string complete(const CommandOutline& program, std::span<const std::string> words);

}  // namespace framejet::cli
