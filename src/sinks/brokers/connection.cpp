#include "sinks/brokers/connection.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <system_error>

namespace framejet {

Connection::Connection() : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (bell_ < 0) {
    throw OutputError("cannot prepare a connection: {}", std::generic_category().message(errno));
  }
}

Connection::~Connection() { ::close(bell_); }

void Connection::wake() const { eventfd_write(bell_, 1); }

void Connection::wait(int socket, short events) const {
  constexpr int kMomentMs = 100;
  pollfd requests[] = {{bell_, POLLIN}, {socket, events}};
  poll(requests, 2, acks_.empty() ? kMomentMs : 0);
  eventfd_t rings = 0;
  eventfd_read(bell_, &rings);
}

}  // namespace framejet
