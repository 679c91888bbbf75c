#pragma once

// The library's threads never take the GIL. Their lines wait for a thread that has it.

namespace framejet::python {

/// Hands the lines that have come to `framejet.log`.
void forward_log();

/// Has the library write what `framejet.log` wants at present, and no more.
void follow_log_level();

}  // namespace framejet::python
