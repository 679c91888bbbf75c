#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace framejet::cli {

using TableRow = std::vector<std::string>;

/// "1 frame", "2 frames".
std::string count_of(std::int64_t count, std::string_view noun);

/// Throws OutputError if standard output fails.
void print_text(std::string_view text);

/// Prints aligned columns. `alignment` has a '<' or a '>' for each column.
void print_table(std::string_view alignment, const std::vector<TableRow>& rows);

}  // namespace framejet::cli
