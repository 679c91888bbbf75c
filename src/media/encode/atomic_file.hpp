#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "media/encode/writable_file.hpp"

namespace framejet {

/// What becomes of a file that already has an output's name.
enum class IfExists { kReplace, kKeep };

/// The first of "stem", "stem-2", "stem-3"... that is free, if those taken have no gaps. Throws a
/// ConfigError if there is none.
std::string first_free(const std::string& stem,
                       const std::function<bool(const std::string&)>& is_free);

/// "a/b.jpg" and "-2" give "a/b-2.jpg".
std::string with_suffix(const std::string& path, std::string_view suffix);

/// A file that is written under a hidden name until it is fit to be read, so that a killed process
/// leaves no broken file under the real one. A link is followed, and a pipe or a device is written
/// in place. Everything throws FileError.
class AtomicFile {
 public:
  /// Makes its folder.
  AtomicFile(std::string path, IfExists if_exists);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes the file unless it was published.
  ~AtomicFile();

  WritableFile& file() { return file_; }
  /// After `publish`, it is numbered if an earlier file had to be kept.
  const std::string& path() const { return path_; }
  /// Whether it is the file at `path` already, so that `publish` has nothing to do.
  bool is_in_place() const { return temporary_.empty(); }

  /// Gives the file its name in one step. It stays open.
  void publish();

 private:
  void replace_earlier_file();
  void publish_under_free_name();

  std::string path_;
  IfExists if_exists_;
  std::filesystem::path temporary_;
  WritableFile file_;
};

/// Writes a whole file through a draft, and returns the path that it got.
std::string publish_file(const std::string& path, std::string_view content, IfExists if_exists);

/// Renames a file unless `to` exists. Returns errno, or 0.
int rename_without_replacing(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace framejet
