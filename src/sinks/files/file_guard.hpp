#pragma once

#include <map>
#include <string>

namespace framejet {

struct StageConfig;

/// A key that is equal for two paths to the same file. It is empty for a character device, such as
/// a terminal or /dev/null, which any number of outputs may share.
std::string file_identity(const std::string& path);

/// Stops outputs from overwriting the run's inputs or each other. It compares inodes, so it sees
/// through links and relative paths.
class FileGuard {
 public:
  /// `role` names the file in errors: "the model".
  void protect(const std::string& input, const std::string& role);
  void protect(const StageConfig& stage);

  /// Throws ConfigError if writing `output` would harm a file that is protected or claimed.
  void check(const std::string& output) const;
  /// Calls `check`, and then reserves the file for this output.
  void claim(const std::string& output);

 private:
  std::map<std::string, std::string> owners_;  ///< Each owner's description, by file_identity.
};

}  // namespace framejet
