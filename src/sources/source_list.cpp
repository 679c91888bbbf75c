#include "sources/source_list.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>
#include <set>

#include "base/io/files.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"
#include "framejet/redact.hpp"
#include "media/image/image_file.hpp"
#include "media/subfolders.hpp"
#include "sources/push_queue.hpp"

namespace framejet {
namespace {

bool is_video_source(const Source& source) {
  return source.media.kind == MediaSource::Kind::kVideo;
}

bool is_video_file(const Source& source) {
  std::error_code is_no_file;
  return is_video_source(source) && !source.config.pushed &&
         std::filesystem::is_regular_file(source.media.files.front(), is_no_file);
}

/// Appends 2, 3, ... to repeated names, skipping any result that is already a name.
void number_repeats(std::vector<std::string>& names, char separator) {
  std::set<std::string> taken(names.begin(), names.end());
  std::map<std::string, int> uses;
  for (std::string& name : names) {
    int& number = uses[name];
    if (++number > 1) {
      while (!taken.insert(fmt::format("{}{}{}", name, separator, number)).second) {
        ++number;
      }
      name = fmt::format("{}{}{}", name, separator, number);
    }
  }
}

std::string safe_file_name(std::string_view text) {
  constexpr std::size_t kMaxBytes = 120;
  std::string name;
  for (const unsigned char c : text) {
    const bool continues_a_character = (c & 0xc0) == 0x80;
    if (name.size() >= kMaxBytes + (continues_a_character ? 3 : 0)) {
      break;
    }
    if (c >= 0x80 || std::isalnum(c) != 0) {
      name += static_cast<char>(c);
    } else if (!name.empty()) {  // A leading dot hides a file, and a leading dash is an option.
      name += c == '.' || c == '-' ? static_cast<char>(c) : '_';
    }
  }
  name.erase(name.find_last_not_of("._") + 1);
  return name.empty() ? "source" : name;
}

/// A path, maybe with a dummy extension, whose stem names the source's output files.
std::string naming_path(const Source& source, bool stands_alone) {
  if (!source.config.name.empty() && stands_alone) {
    return safe_file_name(source.config.name) + ".name";
  }
  std::filesystem::path path = source.media.name;
  if (source.media.kind == MediaSource::Kind::kImageSet) {
    std::error_code keeps_the_name;
    // With subfolders, the first image may lie anywhere below the folder that was named.
    path = std::filesystem::is_directory(path, keeps_the_name)
               ? path / "image"
               : std::filesystem::path(source.media.files.front());
    path = std::filesystem::absolute(path, keeps_the_name).lexically_normal();
    return path.parent_path().concat(".folder");
  }
  return path.has_filename() ? path : path.parent_path();
}

/// Returns 1 for a file that cannot be read, which its source reports in its turn.
int count_image_pages(const std::string& path) try {
  if (!std::filesystem::is_regular_file(path)) {
    return 1;
  }
  return open_image_file(read_file(path, kMaxImageFileBytes))->page_count();
} catch (const std::runtime_error&) {
  return 1;
}

/// A few files may still be a long job, such as one TIFF stack. Stops as soon as that is clear.
void count_further_pages(std::span<Source> sources) {
  std::int64_t frames = 0;
  for (const Source& source : sources) {
    frames += std::ssize(source.media.files);
  }
  for (Source& source : sources) {
    for (const std::string& path : source.media.files) {
      if (frames <= kFewFrames && source.media.kind != MediaSource::Kind::kVideo) {
        const int further = count_image_pages(path) - 1;
        source.further_pages += further;
        frames += further;
      }
    }
  }
}

std::optional<UtcTime> given_start(const SourceConfig& config, std::span<const MediaSource> found) {
  if (config.start_time.empty() || found.empty()) {
    return std::nullopt;
  }
  if (found.size() > 1) {
    throw ConfigError(
        "{} has {} recordings, and `start_time` is the start of one; list each as a source with "
        "its "
        "own `start_time`, or leave it out to use their metadata",
        config.uri, found.size());
  }
  if (!config.pushed && is_camera(found.front(), config.live)) {
    throw ConfigError("{} is a camera, and `start_time` is for files", found.front().name);
  }
  return parse_date_time(config.start_time);
}

}  // namespace

bool is_live(const Source& source) {
  if (source.config.pushed) {
    return source.config.live.value_or(false);
  }
  return is_video_source(source) &&
         (source.config.realtime || is_camera(source.media, source.config.live));
}

bool is_paced_file(const Source& source) { return source.config.realtime && is_video_file(source); }

bool is_stream(const Source& source) {
  return is_video_source(source) && (source.config.realtime || !is_video_file(source));
}

bool may_never_end(const Source& source) {
  return is_stream(source) || (is_video_source(source) && source.config.loop);
}

bool is_recording(const Source& source) {
  return is_paced_file(source) ? source.start.has_value() : !is_stream(source) && !is_live(source);
}

void number_after_finished(const Source& source, Frame& frame) {
  const std::vector<std::int64_t>& taken = source.finished_frames;
  // `taken[n] - n` counts the free numbers below `taken[n]`.
  const auto is_before = [&](const std::int64_t& number) {
    return number - (&number - taken.data()) <= frame.index;
  };
  if (const auto passed = std::ranges::partition_point(taken, is_before) - taken.begin();
      passed > 0) {
    frame.index += passed;
    frame.time = static_cast<double>(frame.index) * frame.duration;
  }
}

std::vector<std::string> distinct_file_names(std::span<const std::string> paths) {
  std::map<std::string, std::set<std::string>> folders_by_stem;
  for (const std::filesystem::path path : paths) {
    folders_by_stem[path.stem()].insert(path.parent_path());
  }
  std::vector<std::string> names;
  for (const std::filesystem::path path : paths) {
    const bool needs_folder = folders_by_stem[path.stem()].size() > 1;
    const auto name = needs_folder ? path.parent_path().filename() / path.stem() : path.stem();
    names.push_back(safe_file_name(name.string()));
  }
  number_repeats(names, '-');
  return names;
}

SourceList list_sources(std::span<const SourceConfig> configs, const FindSources& find) {
  SourceList list;
  std::vector<std::string> names;
  std::vector<std::string> paths;
  for (const SourceConfig& config : configs) {
    std::vector<MediaSource> found;
    try {
      found = config.pushed ? std::vector{MediaSource{.name = config.name, .files = {config.name}}}
              : config.recursive ? find_sources_recursively(config.uri)
                                 : find(config.uri);
    } catch (const SourceError& error) {
      const std::string shown = redact_location(config.uri);  // A mistyped URL may hold a password.
      list.missing.push_back({config.name.empty() ? shown : config.name, shown,
                              replace_all(error.what(), config.uri, shown)});
    }
    const std::optional<UtcTime> start = given_start(config, found);
    for (MediaSource& media : found) {
      Source& source = list.found.emplace_back(Source{config, std::move(media)});
      source.start = start;
      source.push_queue = config.pushed ? std::make_shared<PushQueue>(config.fps) : nullptr;
      const bool stands_alone =
          found.size() == 1 || source.media.kind == MediaSource::Kind::kImageSet;
      if (config.name.empty()) {
        names.push_back(source.media.name);
      } else if (stands_alone) {
        names.push_back(config.name);
      } else {
        names.push_back(config.name / std::filesystem::path(source.media.name).filename());
      }
      paths.push_back(naming_path(source, stands_alone));
    }
  }

  number_repeats(names, '#');
  const std::vector<std::string> file_names = distinct_file_names(paths);
  for (std::size_t i = 0; i < list.found.size(); ++i) {
    list.found[i].name = names[i];
    list.found[i].file_name = file_names[i];
  }
  count_further_pages(list.found);
  return list;
}

}  // namespace framejet
