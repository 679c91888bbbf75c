#pragma once

namespace framejet::log {

/// Makes logging drop lines while the reader of standard error is stalled, so that it cannot block
/// a camera or a shutdown. The number of dropped lines is logged afterwards.
void stop_waiting_for_reader();

}  // namespace framejet::log
