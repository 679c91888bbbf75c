#include "sinks/partial_line.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

namespace framejet {
namespace {

/// The text after the last newline of a file of `size` bytes.
std::string read_last_line(std::ifstream& file, std::int64_t size) {
  constexpr std::int64_t kMaxLineBytes = 256 << 20;
  std::string tail;
  for (std::int64_t length = 1 << 12; std::ssize(tail) < std::min(size, kMaxLineBytes);
       length *= 4) {
    tail.resize(std::min(length, size));
    if (!file.seekg(size - std::ssize(tail)).read(tail.data(), std::ssize(tail))) {
      return "";
    }
    if (const std::size_t end = tail.rfind('\n'); end != std::string::npos) {
      return tail.substr(end + 1);
    }
  }
  return tail;
}

bool is_cut_record(std::string_view line, LineFileOptions::Format format) {
  if (line.ends_with('\0')) {  // After a power cut, blocks that were never written read as zeros.
    return true;
  }
  if (format == LineFileOptions::Format::kMot) {
    return line.find_first_not_of("0123456789,.-") == line.npos &&
           !(std::ranges::count(line, ',') == 9 && line.ends_with("-1"));
  }
  return line.starts_with('{') && !nlohmann::json::accept(line);
}

}  // namespace

void repair_last_line(WritableFile& file, LineFileOptions::Format format) {
  // The descriptor itself may not allow reading, as with a shell's `>>`.
  std::ifstream reader(fmt::format("/proc/self/fd/{}", file.descriptor()), std::ios::binary);
  if (!reader && (errno == EMFILE || errno == ENFILE)) {
    file.fail(errno);
  }
  const off_t size = lseek(file.descriptor(), 0, SEEK_END);
  const std::string line = read_last_line(reader, size);
  if (line.empty()) {
    return;
  }
  // A file with the append-only attribute cannot be truncated.
  if (!is_cut_record(line, format) || ftruncate(file.descriptor(), size - std::ssize(line)) != 0) {
    file.write("\n");
  }
}

}  // namespace framejet
