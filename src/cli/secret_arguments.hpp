#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace framejet::cli {

/// Keeps the passwords among the command's arguments out of `ps` and out of error messages.
class SecretArguments {
 public:
  /// Copies `argv`, and then overwrites the secrets in the original, which every user can read.
  explicit SecretArguments(std::span<char*> arguments);

  /// The arguments, with their secrets intact.
  const std::vector<std::string>& words() const { return words_; }
  /// Removes credentials from `message`, including quoted arguments that hold spaces.
  std::string redact(std::string message) const;

 private:
  std::vector<std::string> words_;
  std::vector<std::pair<std::string, std::string>> replacements_;
};

}  // namespace framejet::cli
