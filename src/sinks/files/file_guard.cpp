#include "sinks/files/file_guard.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "framejet/config.hpp"
#include "framejet/error.hpp"
#include "sinks/sink_table.hpp"

namespace framejet {
namespace {

/// The file that a write to `path` will reach once its folders have been made.
std::filesystem::path resolve_output_path(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr int kMaxLinks = 40;
  std::error_code error;
  fs::path place = fs::absolute(path, error);
  // weakly_canonical leaves dangling links and links after "missing/.." unresolved, so it repeats.
  for (int round = 0; round < kMaxLinks; ++round) {
    fs::path next = fs::weakly_canonical(place, error);
    if (error) {
      break;
    }
    if (fs::is_symlink(next, error)) {
      next = next.parent_path() / fs::read_symlink(next, error);
    }
    if (next == place) {
      break;
    }
    place = next;
  }
  return place;
}

}  // namespace

std::string file_identity(const std::string& path) {
  struct stat status {};
  if ((path == kStandardOutput ? fstat(STDOUT_FILENO, &status) : stat(path.c_str(), &status)) !=
      0) {
    const std::filesystem::path place = resolve_output_path(path);
    if (stat(place.c_str(), &status) != 0) {
      return place;
    }
  }
  return S_ISCHR(status.st_mode) ? "" : fmt::format("{}:{}", status.st_dev, status.st_ino);
}

void FileGuard::protect(const std::string& input, const std::string& role) {
  if (!input.empty() && input != kStandardOutput) {
    owners_.emplace(file_identity(input), fmt::format("{} {}", role, input));
  }
}

void FileGuard::protect(const StageConfig& stage) {
  protect(stage.model, "the model");
  protect(stage.labels, "the labels");
  protect(stage.engine.calibration, "the calibration");
  for (const std::string& plugin : stage.engine.plugins) {
    protect(plugin, "the plugin");
  }
}

void FileGuard::check(const std::string& output) const {
  const std::string identity = file_identity(output);
  if (const auto owner = owners_.find(identity); !identity.empty() && owner != owners_.end()) {
    throw ConfigError("the output {} would overwrite {}", output, owner->second);
  }
}

void FileGuard::claim(const std::string& output) {
  check(output);
  owners_.emplace(file_identity(output), "the other output " + output);
}

}  // namespace framejet
