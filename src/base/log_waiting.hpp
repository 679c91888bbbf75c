#pragma once

namespace framejet::log {

/// From now on, a line is left out if the reader of standard error has stalled, so that logging
/// holds up no camera and no stop. The next line that gets through says how many were.
void stop_waiting_for_reader();

}  // namespace framejet::log
