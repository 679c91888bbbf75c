#pragma once

#include <map>
#include <string>

namespace framejet {

struct StageConfig;

/// Equal for two paths if they are one file. Empty for a device, such as a terminal or /dev/null,
/// which any number may share.
std::string file_identity(const std::string& path);

/// Keeps outputs off the run's inputs and off each other. It compares the files themselves, so it
/// sees through links and relative paths.
class FileGuard {
 public:
  /// `role` is for messages: "the model".
  void protect(const std::string& input, const std::string& role);
  /// Every file that the stage reads.
  void protect(const StageConfig& stage);

  /// Throws ConfigError if writing `output` would harm a file that is protected or claimed.
  void check(const std::string& output) const;
  /// The same; and then the file belongs to this output.
  void claim(const std::string& output);

 private:
  std::map<std::string, std::string> owners_;  ///< A description, by the file's identity.
};

}  // namespace framejet
