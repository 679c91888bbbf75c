#include "model/hub/hub_hash.hpp"

#include <sys/stat.h>

#include <fstream>
#include <memory>

extern "C" {
#include <libavutil/hash.h>
}

#include "base/disk_cache.hpp"
#include "framejet/error.hpp"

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

}  // namespace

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
