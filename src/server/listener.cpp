#include "server/listener.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include <cstdint>
#include <memory>
#include <system_error>
#include <utility>

#include "base/text/strings.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

struct HostAndPort {
  std::string host;
  std::string port;
};

HostAndPort split_address(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  const std::string_view host = address.substr(0, colon == address.npos ? 0 : colon);
  const std::string_view port = address.substr(colon + 1);
  const bool lacks_brackets = host.find(':') != host.npos && !host.ends_with(']');
  if (!parse_integer<std::uint16_t>(port) || lacks_brackets) {
    throw ConfigError("cannot listen on '{}': write PORT or HOST:PORT, as in 8080 or [::1]:8080",
                      address);
  }
  return {std::string(host.empty() ? "127.0.0.1" : host), std::string(port)};
}

std::string without_brackets(const std::string& host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

HostAndPort numeric_address(const sockaddr* address, socklen_t size) {
  char host[NI_MAXHOST] = {};
  char port[NI_MAXSERV] = {};
  getnameinfo(address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  return {host, port};
}

int port_of(const Socket& socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  getsockname(socket.get(), address, &size);
  return std::stoi(numeric_address(address, size).port);
}

}  // namespace

bool is_loopback_address(const std::string& address) {
  if (in_addr four{}; inet_pton(AF_INET, address.c_str(), &four) == 1) {
    return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  in6_addr six{};
  return inet_pton(AF_INET6, without_brackets(address).c_str(), &six) == 1 &&
         IN6_IS_ADDR_LOOPBACK(&six);
}

Listener listen_on(std::string_view address, bool has_token) {
  const auto [host, port] = split_address(address);
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(without_brackets(host).c_str(), port.c_str(), &wanted, &found);
      status != 0) {
    throw ConfigError("cannot listen on '{}': {}", address, gai_strerror(status));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // If a name has several addresses, as localhost does, prefer IPv4, which every client tries.
  const addrinfo* chosen = found;
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) {
    chosen = chosen->ai_next;
  }
  if (!has_token &&
      !is_loopback_address(numeric_address(chosen->ai_addr, chosen->ai_addrlen).host)) {
    throw ConfigError(
        "others can reach {}, so the server needs a token: set FRAMEJET_TOKEN or the key "
        "server.token",
        address);
  }

  Socket listening(socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // A restart must not wait for the previous run's connections to leave TIME_WAIT.
  const int on = 1;
  if (listening.get() < 0 ||
      setsockopt(listening.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listening.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0) {
    throw OutputError("cannot listen on {}:{}: {}", host, port,
                      std::generic_category().message(errno));
  }
  const int given_port = port_of(listening);
  return {std::move(listening), host, given_port};
}

}  // namespace framejet
