#include "media/sources.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/log.hpp"
#include "base/text/strings.hpp"
#include "base/url.hpp"
#include "framejet/error.hpp"
#include "media/demux/video_device.hpp"
#include "media/file_types.hpp"
#include "media/path_pattern.hpp"

namespace framejet {
namespace {

namespace fs = std::filesystem;

/// Returns a key for natural, case-insensitive sorting ("2" before "10"). Each number is prefixed
/// with its length, so plain string comparison works.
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

std::optional<ImageType> peek_image_type(const std::string& path) {
  std::string start(kSignatureBytes, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), kSignatureBytes);
  return image_type(start);
}

bool is_image_file(const std::string& path, fs::file_status status) {
  // Peeking into a pipe would consume its first bytes.
  if (has_image_extension(path) || !fs::is_regular_file(status)) {
    return has_image_extension(path);
  }
  const std::optional<ImageType> type = peek_image_type(path);
  // Motion JPEG and GIF are videos, but a download that is named .gif is often a WebP.
  return type &&
         !(has_video_extension(path) && (type == ImageType::kJpeg || type == ImageType::kGif));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Counts the entries of a folder or pattern that are neither images nor videos.
struct LeftOut {
  std::size_t other_files = 0;
  std::set<std::string> extensions;
  std::size_t folders = 0;
  std::size_t hidden = 0;

  std::string describe() const {
    constexpr std::size_t kMaxNamedExtensions = 6;
    std::vector<std::string> parts;
    if (other_files > 0) {
      std::vector<std::string> named(extensions.begin(), extensions.end());
      if (named.size() > kMaxNamedExtensions) {
        named.resize(kMaxNamedExtensions);
        named.emplace_back("...");
      }
      parts.push_back(
          fmt::format("{} of another type ({})", counted(other_files, "file"), join(named, ", ")));
    }
    if (folders > 0) {
      parts.push_back(counted(folders, "subfolder"));
    }
    if (hidden > 0) {
      parts.push_back(counted(hidden, "hidden item"));
    }
    return join(parts, ", ");
  }
};

MediaListing group_media(const std::string& name, PathList list) {
  sort_naturally(list.paths);
  MediaSource images{.kind = MediaSource::Kind::kImageSet, .name = name};
  std::vector<MediaSource> sources;
  LeftOut left_out{.folders = list.unread_folders, .hidden = list.hidden};
  for (const std::string& path : list.paths) {
    std::error_code broken;  // A broken link is kept, so that reading it reports the error.
    const fs::file_status status = fs::status(path, broken);
    if (fs::is_directory(status)) {
      ++left_out.folders;
    } else if (fs::is_other(status) || !(has_image_extension(path) || has_video_extension(path))) {
      const std::string extension = extension_of(path);
      ++left_out.other_files;
      left_out.extensions.insert(extension.empty() ? "no extension" : "." + extension);
    } else if (is_image_file(path, status)) {
      images.files.push_back(path);
    } else {
      sources.push_back({.name = path, .files = {path}});
    }
  }
  if (!images.files.empty()) {
    sources.insert(sources.begin(), std::move(images));
  }
  return {std::move(sources), left_out.describe()};
}

MediaListing list_media_in_folder(const std::string& folder) {
  MediaListing listing = group_media(folder, list_folder(folder));
  if (listing.sources.empty()) {
    throw SourceError(
        "{}: the folder holds no images or videos{}; the pattern '{}' reads subfolders too", folder,
        listing.left_out.empty() ? "" : ", only " + listing.left_out,
        (fs::path(folder) / "**").string());
  }
  return listing;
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

MediaListing list_media(const std::string& uri) {
  const auto only = [](MediaSource source) { return MediaListing{{std::move(source)}}; };
  if (is_video_device(uri)) {
    return only({.name = uri, .files = {uri}});
  }
  std::error_code failure;
  const fs::file_status status = fs::status(uri, failure);
  if (fs::is_directory(status)) {
    return list_media_in_folder(uri);
  }
  if (fs::exists(status)) {
    const auto kind =
        is_image_file(uri, status) ? MediaSource::Kind::kImage : MediaSource::Kind::kVideo;
    return only({.kind = kind, .name = uri, .files = {uri}});
  }
  if (is_url(uri)) {
    return only({.name = redact_location(uri), .files = {uri}});
  }
  const bool is_pattern = uri.find_first_of("*?[") != std::string::npos;
  if (is_pattern) {
    if (MediaListing listing = group_media(uri, expand_pattern(uri)); !listing.sources.empty()) {
      return listing;
    }
  }
  // A mistyped URL ends up here, and may hold a password.
  if (const std::string shown = redact_location(uri); shown != uri || uri.find("://") != uri.npos) {
    throw SourceError("{}: no such file; a URL has its scheme first, as in rtsp://host/path",
                      shown);
  }
  throw SourceError("{}: {}", uri,
                    is_pattern ? "no such file, and no image or video matches it as a pattern"
                               : failure.message());
}

std::vector<MediaSource> find_sources(const std::string& uri) {
  MediaListing listing = list_media(uri);
  if (!listing.left_out.empty()) {
    log::warning("{}: left out {}", uri, listing.left_out);
  }
  return std::move(listing.sources);
}

}  // namespace framejet
