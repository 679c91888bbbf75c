#include "tables.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "framejet/error.hpp"

namespace framejet::cli {

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_text(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw OutputError("standard output: {}", std::generic_category().message(errno));
  }
}

void print_table(std::string_view alignment, const std::vector<TableRow>& rows) {
  std::vector<std::size_t> widths(alignment.size());
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const TableRow& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += (alignment[i] == '<' ? row[i] + padding : padding + row[i]) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    // Names come from the model file, and could hold terminal escape sequences.
    std::ranges::replace_if(
        line, [](unsigned char c) { return c < ' '; }, '?');
    print_text(line + '\n');
  }
}

}  // namespace framejet::cli
