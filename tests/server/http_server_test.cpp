// HttpServer's connections, with a handler that echoes each request.

#include "server/http_server.hpp"

#include <gmock/gmock.h>

#include <latch>
#include <list>

#include "server/client.hpp"

namespace framejet::test {
namespace {

HttpResponse echo_request(const HttpRequest& request) {
  return {fmt::format("{} {} [{}] {}", request.method, request.path, request.header("a"),
                      request.body)};
}

struct EchoServer {
  explicit EchoServer(std::chrono::milliseconds timeout = std::chrono::minutes(10),
                      HttpHandler handler = echo_request)
      : server(std::move(listener.socket), std::move(handler), timeout) {}

  Listener listener = listen_on("0", /*has_token=*/false);
  int port = listener.port;
  HttpServer server;
};

TEST(HttpServer, AssemblesARequestThatArrivesInPieces) {
  const EchoServer echo;
  const Client client(echo.port);
  for (const char c : request_text("POST /a+%42", "A: 1 \r\na: 2\r\n", "body")) {
    client.send({&c, 1});
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_EQ(client.receive().body, "POST /a+B [1, 2] body");
}

TEST(HttpServer, DoesNotEndAPathAtAnEncodedNull) {
  const EchoServer echo;
  EXPECT_EQ(send_raw(echo.port, request_text("DELETE /a%00b")).body, "DELETE /a%00b [] ");
}

TEST(HttpServer, LimitsTheHeadOfEveryRequestOnAConnection) {
  const EchoServer echo;
  const auto request_of = [](std::size_t bytes) {
    const std::size_t rest = request_text("GET /", "B: \r\n").size();
    return request_text("GET /", "B: " + std::string(bytes - rest, 'b') + "\r\n");
  };
  EXPECT_EQ(send_raw(echo.port, request_of(kMaxHeadBytes + 1)).status, 400);
  const Client client(echo.port);
  for (const std::size_t bytes : {kMaxHeadBytes, kMaxHeadBytes, kMaxHeadBytes + 1}) {
    client.send(request_of(bytes));
    EXPECT_EQ(client.receive().status, bytes > kMaxHeadBytes ? 400 : 200);
  }
}

TEST(HttpServer, TimesOutATrickledBodyOrSecondRequest) {
  const EchoServer echo(std::chrono::milliseconds(100));
  for (const std::string& start :
       {request_text("POST /", "Content-Length: 60000\r\n"), request_text("GET /") + "GET /"}) {
    const Client client(echo.port);
    client.send(start);
    const std::jthread trickle([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
        client.send("a");
      }
    });
    EXPECT_TRUE(client.reaches_its_end());
  }
}

TEST(HttpServer, TimesOutAClientThatDoesNotReadButNotASlowHandler) {
  constexpr std::chrono::milliseconds kTimeout(300);
  const EchoServer echo(kTimeout, [&](const HttpRequest& request) {
    std::this_thread::sleep_for(2 * kTimeout);
    return HttpResponse{std::string(request.path == "/large" ? 64 << 20 : 1, 'a')};
  });
  const Client stalled(echo.port);
  stalled.send(request_text("GET /large"));
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(fetch(echo.port, "GET /").status, 200);
  }
  EXPECT_LT(stalled.receive().body.size(), 64 << 20);
}

TEST(HttpServer, EvictsTheSlowestClientButNoneThatItIsAnswering) {
  std::latch started(1);
  std::latch may_finish(1);
  const EchoServer echo(std::chrono::minutes(10), [&](const HttpRequest& request) {
    started.count_down();
    may_finish.wait();
    return echo_request(request);
  });
  const Client busy(echo.port);
  busy.send(request_text("GET /"));
  started.wait();
  std::list<Client> silent;
  for (std::size_t i = 0; i < HttpServer::kMaxConnections; ++i) {
    silent.emplace_back(echo.port);
  }
  EXPECT_TRUE(silent.front().reaches_its_end());
  may_finish.count_down();
  EXPECT_EQ(busy.receive().status, 200);
}

}  // namespace
}  // namespace framejet::test
