#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/strings.hpp"
#include "framejet/error.hpp"
#include "media/file_types.hpp"
#include "media/reader.hpp"
#include "media/url.hpp"
#include "media/video_device.hpp"

namespace framejet {
namespace {

namespace fs = std::filesystem;

/// Compares as people count: "2" before "10", and without regard to case. Each run of digits
/// becomes its length and then its value, so plain comparison does the rest.
std::string natural_key(std::string_view path) {
  constexpr std::string_view kDigits = "0123456789";
  std::string key;
  for (std::size_t at = 0; at < path.size();) {
    const std::size_t digits = std::min(path.find_first_of(kDigits, at), path.size());
    key += ascii_lower(path.substr(at, digits - at));
    at = std::min(path.find_first_not_of(kDigits, digits), path.size());
    if (const std::size_t value = std::min(path.find_first_not_of('0', digits), at); at > digits) {
      key += fmt::format("{:03}{}", at - value, path.substr(value, at - value));
    }
  }
  return key;
}

void sort_naturally(std::vector<std::string>& paths) {
  std::vector<std::pair<std::string, std::string>> keyed;
  keyed.reserve(paths.size());
  for (std::string& path : paths) {
    std::string key = natural_key(path);
    keyed.emplace_back(std::move(key), std::move(path));
  }
  std::sort(keyed.begin(), keyed.end());
  std::transform(keyed.begin(), keyed.end(), paths.begin(),
                 [](auto& entry) { return std::move(entry.second); });
}

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure); !failure && entry != fs::directory_iterator();
       entry.increment(failure)) {
    if (!entry->path().filename().native().starts_with('.')) {
      paths.push_back(entry->path());
    }
  }
  if (failure) {
    throw SourceError("{}: {}", folder, failure.message());
  }
  return paths;
}

/// The leading folders that exist are taken as they are, so "[2024] trip/*.jpg" works.
std::string escape_existing_folders(const std::string& pattern) {
  std::size_t literal = 0;
  std::error_code missing;
  for (std::size_t slash = pattern.find('/', 1);
       slash != std::string::npos && fs::is_directory(pattern.substr(0, slash), missing);
       slash = pattern.find('/', slash + 1)) {
    literal = slash;
  }
  std::string escaped;
  for (const char character : pattern.substr(0, literal)) {
    if (std::string_view("*?[\\").find(character) != std::string_view::npos) {
      escaped += '\\';
    }
    escaped += character;
  }
  return escaped + pattern.substr(literal);
}

std::vector<std::string> expand_pattern(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  glob(escape_existing_folders(pattern).c_str(), GLOB_NOSORT, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::vector<MediaSource> group_media(const std::string& name, std::vector<std::string> paths) {
  sort_naturally(paths);
  MediaSource images{.kind = MediaSource::Kind::kImageSet, .name = name};
  std::vector<MediaSource> sources;
  for (const std::string& path : paths) {
    // A broken link stays, so that reading reports it.
    if (std::error_code broken; fs::is_directory(path, broken) || fs::is_other(path, broken)) {
      continue;
    }
    if (has_image_extension(path)) {
      images.files.push_back(path);
    } else if (has_video_extension(path)) {
      sources.push_back({.name = path, .files = {path}});
    }
  }
  if (!images.files.empty()) {
    sources.insert(sources.begin(), std::move(images));
  }
  return sources;
}

bool is_still_image(const std::string& path, fs::file_status status) {
  // A look into a pipe would use up its first bytes.
  if (has_image_extension(path) || has_video_extension(path) || !fs::is_regular_file(status)) {
    return has_image_extension(path);
  }
  std::string start(kSignatureBytes, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), kSignatureBytes);
  return image_type(start).has_value();
}

}  // namespace

bool is_camera(const MediaSource& source, std::optional<bool> as_told) {
  if (source.kind != MediaSource::Kind::kVideo) {
    return false;
  }
  const std::string& location = source.files.at(0);
  return is_video_device(location) ||
         (is_remote(location) && as_told.value_or(has_camera_scheme(location)));
}

std::vector<MediaSource> find_sources(const std::string& uri) {
  if (is_video_device(uri)) {
    return {{.name = uri, .files = {uri}}};
  }
  std::error_code failure;
  const fs::file_status status = fs::status(uri, failure);
  if (fs::is_directory(status)) {
    std::vector<MediaSource> sources = group_media(uri, list_folder(uri));
    if (sources.empty()) {
      throw SourceError("{}: the folder holds no images or videos (subfolders are not read)", uri);
    }
    return sources;
  }
  if (fs::exists(status)) {
    const auto kind =
        is_still_image(uri, status) ? MediaSource::Kind::kImage : MediaSource::Kind::kVideo;
    return {{.kind = kind, .name = uri, .files = {uri}}};
  }
  if (is_url(uri)) {
    return {{.name = without_credentials(uri), .files = {uri}}};
  }
  if (uri.find_first_of("*?[") == std::string::npos) {
    throw SourceError("{}: {}", uri, failure.message());
  }
  std::vector<MediaSource> sources = group_media(uri, expand_pattern(uri));
  if (sources.empty()) {
    throw SourceError("{}: no such file, and no image or video matches it as a pattern", uri);
  }
  return sources;
}

}  // namespace framejet
