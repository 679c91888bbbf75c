#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace framejet::cli {

/// Keeps the passwords among the command's arguments out of `ps` and out of error messages.
class SecretArguments {
 public:
  /// Copies the arguments, and then masks their secrets where they lie, which every user can read.
  explicit SecretArguments(std::span<char*> arguments);

  /// As they were given.
  const std::vector<std::string>& words() const { return words_; }
  /// `message` without credentials, also those with spaces that it quotes from the arguments.
  std::string redact(std::string message) const;

 private:
  std::vector<std::string> words_;
  std::vector<std::pair<std::string, std::string>> replacements_;
};

}  // namespace framejet::cli
