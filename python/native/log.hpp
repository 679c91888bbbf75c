#pragma once

// The library's threads never take the GIL, so their log lines are queued for a thread that has it.

namespace framejet::python {

/// Passes the queued log lines to `framejet.log`.
void forward_log();

/// Sets the library's log level to the one that `framejet.log` currently wants.
void follow_log_level();

}  // namespace framejet::python
