#include "base/io/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>

#include "framejet/error.hpp"

namespace framejet {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::string last_cause() { return std::generic_category().message(errno); }

}  // namespace

std::string read_file(const std::string& path, std::int64_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) {
    throw Error("{}: {}", path, last_cause());
  }
  const auto check_size = [&](std::uintmax_t size) {
    if (size > static_cast<std::uintmax_t>(max_bytes)) {
      throw Error("{}: the file is longer than the limit of {} bytes", path, max_bytes);
    }
  };

  std::string content;
  std::error_code has_no_size;
  if (const std::uintmax_t size = std::filesystem::file_size(path, has_no_size); !has_no_size) {
    check_size(size);
    content.reserve(size);
  }
  char block[1 << 16];
  while (const std::size_t count = std::fread(block, 1, sizeof block, file.get())) {
    check_size(content.size() + count);
    content.append(block, count);
  }
  if (std::ferror(file.get()) != 0) {
    throw Error("{}: {}", path, last_cause());
  }
  return content;
}

void prepare_plain_output(const std::string& path, std::string_view example) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (path.empty() || path == "-" || path.ends_with('/') ||
      (fs::exists(path, error) && !fs::is_regular_file(path, error))) {
    throw ConfigError("the output '{}' must be a plain file, such as {}", path, example);
  }
  const fs::path folder = fs::absolute(path).parent_path();
  fs::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0) {
    throw OutputError("{}: {}", path, error ? error.message() : last_cause());
  }
}

void write_file_atomically(const std::string& path, std::string_view content,
                           Durability durability) {
  std::error_code reported_below;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_below);

  // A random suffix, because threads, and processes in different containers, may share a pid.
  const std::string temporary =
      fmt::format("{}.{}-{:x}.part", path, getpid(), std::random_device()());
  File file(std::fopen(temporary.c_str(), "wbxe"));
  const bool written =
      file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
      (durability == Durability::kCached ||
       (std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0)) &&
      std::fclose(file.release()) == 0;
  if (!written || std::rename(temporary.c_str(), path.c_str()) != 0) {
    const std::string cause = last_cause();
    std::remove(temporary.c_str());
    throw OutputError("{}: {}", path, cause);
  }
}

}  // namespace framejet
