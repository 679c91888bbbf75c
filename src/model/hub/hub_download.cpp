#include "model/hub/hub_download.hpp"

#include <sys/stat.h>

#include <fstream>
#include <memory>
#include <optional>

extern "C" {
#include <libavutil/hash.h>
}

#include "base/io/disk_cache.hpp"
#include "base/timing/progress.hpp"

namespace framejet {
namespace {

/// The hex digest of `prefix` followed by the file's content. `algorithm` is FFmpeg's name for it.
std::string hash_of_file(const char* algorithm, std::string prefix,
                         const std::filesystem::path& file) {
  AVHashContext* context = nullptr;
  if (av_hash_alloc(&context, algorithm) < 0) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<AVHashContext*, void (*)(AVHashContext**)> owner(&context, av_hash_freep);
  av_hash_init(context);
  std::string block = std::move(prefix);
  std::ifstream in(file, std::ios::binary);
  do {
    av_hash_update(context, reinterpret_cast<const std::uint8_t*>(block.data()), block.size());
    block.resize(1 << 20);
    block.resize(in.read(block.data(), std::ssize(block)).gcount());
  } while (!block.empty());
  if (!in.eof()) {
    throw ModelError("{}: {}", file.string(), std::generic_category().message(errno));
  }
  std::uint8_t digits[2 * AV_HASH_MAX_SIZE + 1] = {};
  av_hash_final_hex(context, digits, sizeof digits);
  return reinterpret_cast<const char*>(digits);
}

/// Checks a file against the hub's ETag: the SHA-256 of an LFS file, or else the Git blob id. An
/// ETag of any other form, as a mirror may send, matches any content.
bool matches_etag(const std::filesystem::path& file, std::string_view etag) {
  constexpr std::size_t kSha1Digits = 40;
  constexpr std::size_t kSha256Digits = 64;
  if ((etag.size() != kSha1Digits && etag.size() != kSha256Digits) ||
      etag.find_first_not_of("0123456789abcdef") != etag.npos) {
    return true;
  }
  const std::string git_header = fmt::format("blob {}", file_size(file)) + '\0';
  if (etag.size() == kSha1Digits) {
    return hash_of_file("SHA160", git_header, file) == etag;
  }
  return hash_of_file("SHA256", "", file) == etag ||
         hash_of_file("SHA256", git_header, file) == etag;
}

std::int64_t size_or_zero(const std::filesystem::path& file) {
  std::error_code is_absent;
  const auto size = static_cast<std::int64_t>(file_size(file, is_absent));
  return is_absent ? 0 : size;
}

/// Resumes the download into `partial` until that file has `size` bytes.
void resume_download(http::Request request, std::int64_t size, const std::filesystem::path& partial,
                     ProgressBar* bar) {
  std::int64_t received = size_or_zero(partial);
  if (size > 0 && received == size) {
    return;
  }
  request.first_byte = received < size ? received : 0;
  std::ofstream out;
  const auto check_written = [&] {
    if (!out) {
      throw ModelError("{}: {}", partial.string(), std::generic_category().message(errno));
    }
  };
  const auto open_once = [&](long status) {
    if (!out.is_open()) {  // A server may ignore the Range header and send the whole file.
      received = status == http::kPartialContent ? request.first_byte : 0;
      out.open(partial, std::ios::binary | (received > 0 ? std::ios::app : std::ios::trunc));
    }
  };
  const http::Response response = http::get(request, [&](long status, std::string_view part) {
    open_once(status);
    received += std::ssize(part);
    if (size > 0 && received > size) {
      remove(partial);
      throw http::NetworkError("more than the file's {} bytes came", size);
    }
    out.write(part.data(), std::ssize(part));
    check_written();
    if (bar != nullptr) {
      bar->update(size > 0 ? std::optional(1.0 * received / size) : std::nullopt,
                  fmt::format("{:.0f} MB", received / 1e6));
    }
  });
  if (constexpr long kWrongRange = 416; response.status == kWrongRange) {
    remove(partial);
    throw http::TransientError("the hub does not resume it");
  }
  check_hub_status(response);
  open_once(response.status);
  out.close();
  check_written();
  if (received < size) {
    throw http::TransientError("only {} of {} bytes came", received, size);
  }
}

}  // namespace

void check_hub_status(const http::Response& response) {
  const long status = response.status;
  if (status == 401 || status == 403) {
    throw http::NetworkError(
        "the hub answers {}: the repository does not exist, or needs a token with access in "
        "HF_TOKEN",
        status);
  }
  if (status == 408 || status == 429 || status >= 500) {
    http::TransientError error("the hub answers {}", status);
    error.retry_after_seconds = response.retry_after_seconds;
    // The hub's RateLimit header gives the seconds until the next window: "resolvers";r=0;t=55
    if (const auto limit = response.headers.find("ratelimit");
        status == 429 && limit != response.headers.end()) {
      if (const std::size_t time = limit->second.find(";t="); time != std::string::npos) {
        error.retry_after_seconds = std::strtol(&limit->second[time + 3], nullptr, 10);
      }
    }
    throw http::TransientError(error);
  }
  if (status >= 400) {
    throw http::NetworkError("the hub answers {}", status);
  }
}

void download_from_hub(const http::Request& request, const HubVersion& version,
                       const std::filesystem::path& target, bool shows_progress) {
  create_directories(target.parent_path());
  const std::filesystem::path partial = target.string() + ".incomplete";
  std::optional<ProgressBar> bar;
  if (shows_progress) {
    bar.emplace("downloading");
  }
  // A wrong hash may come from an earlier run's partial file, so download once more from the start.
  for (int round = 0; round < 2; ++round) {
    http::retry([&] { resume_download(request, version.size, partial, bar ? &*bar : nullptr); },
                [&] { return size_or_zero(partial); });
    if (matches_etag(partial, version.etag)) {
      rename(partial, target);
      return;
    }
    remove(partial);
  }
  throw http::NetworkError(
      "twice, what came did not have the hash {}: check HF_ENDPOINT and proxies", version.etag);
}

bool still_matches_etag(const std::filesystem::path& file, std::string_view etag) {
  constexpr off_t kMinBytesToRemember = 1 << 20;
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) {
    return false;
  }
  if (status.st_size < kMinBytesToRemember) {
    return matches_etag(file, etag);
  }
  const std::string key = fmt::format("checked {} {} {} {}.{}", etag, status.st_ino, status.st_size,
                                      status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  static DiskCache checked;
  if (checked.load(key)) {
    return true;
  }
  const bool matches = matches_etag(file, etag);
  if (matches) {
    checked.store(key, "");
  }
  return matches;
}

}  // namespace framejet
