#include "sinks/publishing/connection.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <system_error>

namespace framejet {

Connection::Connection() : wake_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (wake_event_.get() < 0) {
    throw OutputError("cannot prepare a connection: {}", std::generic_category().message(errno));
  }
}

void Connection::wake() const { eventfd_write(wake_event_.get(), 1); }

void Connection::wait(int socket, short events) const {
  constexpr int kTimeoutMs = 100;
  pollfd requests[] = {{wake_event_.get(), POLLIN}, {socket, events}};
  poll(requests, 2, acks_.empty() ? kTimeoutMs : 0);
  eventfd_t wakes = 0;
  eventfd_read(wake_event_.get(), &wakes);
}

}  // namespace framejet
