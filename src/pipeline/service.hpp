#pragma once

#include <optional>

#include "pipeline/run.hpp"
#include "pipeline/throttle.hpp"
#include "server/http_server.hpp"
#include "server/routes.hpp"

namespace framejet {

/// Owns a Run together with its HTTP server, power meter and throttle.
class Service {
 public:
  Service(const PipelineConfig& config, RunDependencies dependencies);
  ~Service();

  Run& run() { return run_; }
  std::optional<int> port() const;

 private:
  /// The server's set-up that can fail, done before any model is built.
  struct ListenSetup {
    std::vector<std::filesystem::path> folders;
    Listener listener;
  };

  static std::optional<ListenSetup> start_listening(const ServerConfig& server);
  RunDependencies with_energy(RunDependencies dependencies);
  void watch_power(const PowerLimits& limits);
  void serve(const PipelineConfig& config);

  std::optional<ListenSetup> listen_;
  std::optional<PowerMeter> meter_;  ///< Set before the run starts, and outlives it.
  Run run_;
  std::optional<Throttle> throttle_;
  std::optional<Routes> routes_;
  std::optional<HttpServer> server_;
};

}  // namespace framejet
