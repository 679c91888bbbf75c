#include "media/path_pattern.hpp"

#include <glob.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <memory>
#include <set>

#include "framejet/error.hpp"

namespace framejet {
namespace {

std::string escape_wildcards(std::string_view path) {
  std::string escaped;
  for (const char character : path) {
    if (std::string_view("*?[\\").find(character) != std::string_view::npos) {
      escaped += '\\';
    }
    escaped += character;
  }
  return escaped;
}

/// Escapes wildcards in the leading folders that exist, so that "[2024] trip/*.jpg" works.
std::string escape_existing_folders(const std::string& pattern) {
  std::size_t literal = 0;
  std::error_code missing;
  for (std::size_t slash = pattern.find('/', 1);
       slash != std::string::npos &&
       std::filesystem::is_directory(pattern.substr(0, slash), missing);
       slash = pattern.find('/', slash + 1)) {
    literal = slash;
  }
  return escape_wildcards(pattern.substr(0, literal)) + pattern.substr(literal);
}

std::vector<std::string> glob_paths(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

/// Lists the roots and all their subfolders. Each ends in a slash; "" is the current folder.
std::vector<std::string> walk_folders(const std::vector<std::string>& roots, PathList& counts) {
  std::vector<std::string> folders;
  std::set<std::filesystem::path> entered;
  std::deque<std::string> waiting(roots.begin(), roots.end());
  while (!waiting.empty()) {
    const std::string folder = std::move(waiting.front());
    waiting.pop_front();
    std::error_code failure;
    if (!entered.insert(std::filesystem::canonical(folder + '.', failure)).second && !failure) {
      continue;
    }
    try {
      PathList list = list_folder(folder.empty() ? "." : folder);
      counts.hidden += list.hidden;
      folders.push_back(folder);
      std::ranges::sort(list.paths);
      for (const std::filesystem::path path : list.paths) {
        if (std::filesystem::is_directory(path, failure)) {
          // Visit symbolic links last, so that a folder is listed under its real path if possible.
          waiting.insert(
              std::filesystem::is_symlink(path, failure) ? waiting.end() : waiting.begin(),
              folder + path.filename().string() + '/');
        }
      }
    } catch (const SourceError&) {
      ++counts.unread_folders;
    }
  }
  return folders;
}

/// The position of the first `**` that begins a name.
std::size_t find_double_star(const std::string& pattern) { return ('/' + pattern).find("/**"); }

void add_matches(const std::string& pattern, PathList& list) {
  const std::size_t stars = find_double_star(pattern);
  if (stars == std::string::npos) {
    std::ranges::move(glob_paths(pattern), std::back_inserter(list.paths));
    return;
  }
  // "**" and "**/" mean "**/*", and "**.mp4" means "**/*.mp4".
  std::string rest =
      pattern.substr(std::min(pattern.find_first_not_of('*', stars), pattern.size()));
  rest = rest.size() > 1 && rest.starts_with('/') ? rest.substr(1) : rest == "/" ? "*" : '*' + rest;
  const auto roots =
      stars == 0 ? std::vector<std::string>{""} : glob_paths(pattern.substr(0, stars));
  for (const std::string& folder : walk_folders(roots, list)) {
    add_matches(escape_wildcards(folder) + rest, list);
  }
}

}  // namespace

PathList list_folder(const std::string& folder) {
  PathList list;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure);
       !failure && entry != std::filesystem::directory_iterator(); entry.increment(failure)) {
    if (entry->path().filename().native().starts_with('.')) {
      ++list.hidden;
    } else {
      list.paths.push_back(entry->path());
    }
  }
  if (failure) {
    throw SourceError("{}: {}", folder, failure.message());
  }
  return list;
}

PathList expand_pattern(const std::string& pattern) {
  PathList list;
  add_matches(escape_existing_folders(pattern), list);
  if (find_double_star(pattern) != std::string::npos) {
    std::erase_if(list.paths, [](const std::string& path) {
      std::error_code broken;
      return std::filesystem::is_directory(path, broken);
    });
    // A pattern with several `**` can reach a file in several ways.
    std::ranges::sort(list.paths);
    list.paths.erase(std::unique(list.paths.begin(), list.paths.end()), list.paths.end());
  }
  return list;
}

}  // namespace framejet
