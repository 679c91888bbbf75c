#pragma once

#include "media/encode/writable_file.hpp"
#include "sinks/line_file.hpp"

namespace framejet {

/// Makes a regular file end with a whole line, so that more can be appended. A record that a crash
/// has cut short is removed. A whole one, or text that is no record, only gets its line end.
void repair_last_line(WritableFile& file, LineFileOptions::Format format);

}  // namespace framejet
