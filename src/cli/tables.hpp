#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace framejet::cli {

using TableRow = std::vector<std::string>;

/// Writes to standard output. Throws OutputError.
void print_text(std::string_view text);

/// Prints aligned columns. `alignment` has a '<' or a '>' for each column.
void print_table(std::string_view alignment, const std::vector<TableRow>& rows);

}  // namespace framejet::cli
