#include "pipeline/service.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "server/source_request.hpp"

namespace framejet {
namespace {

std::set<int> gpus_of(const Status& status) {
  std::set<int> gpus;
  for (const StageStatus& stage : status.stages) {
    if (const Device device = parse_device(stage.device); device.kind == Device::Kind::kCuda) {
      gpus.insert(device.index);
    }
  }
  return gpus;
}

}  // namespace

Service::Service(const PipelineConfig& config, RunDependencies dependencies)
    : listen_(start_listening(config.server)), run_(config, with_energy(std::move(dependencies))) {
  watch_power(config.limits);
  if (listen_) {
    serve(config);
  }
}

// HTTP requests may be waiting on the run, so stop it before the server is destroyed.
Service::~Service() { run_.stop(); }

std::optional<int> Service::port() const {
  return listen_ ? std::optional(listen_->listener.port) : std::nullopt;
}

std::optional<Service::ListenSetup> Service::start_listening(const ServerConfig& server) {
  if (server.listen.empty()) {
    return std::nullopt;
  }
  check_token(server.token);
  return ListenSetup{resolve_folders(server.folders),
                     listen_on(server.listen, !server.token.empty())};
}

RunDependencies Service::with_energy(RunDependencies dependencies) {
  dependencies.joules = [this] { return meter_ ? meter_->joules() : std::nullopt; };
  return dependencies;
}

void Service::watch_power(const PowerLimits& limits) {
  const Status status = run_.status();
  FoundSensors found = find_sensors(gpus_of(status));
  meter_.emplace(std::move(found.sensors));
  if (!limits.watts && !limits.celsius) {
    return;
  }
  check_sensors_for(limits, *meter_, found.why_none);
  if (!std::ranges::all_of(status.sources, &SourceStatus::is_live)) {
    log::warning("a limit on power or heat slows only live sources: files run at full speed");
  }
  throttle_.emplace(limits, *meter_, run_);
}

void Service::serve(const PipelineConfig& config) {
  const auto observe = [this, limits = config.limits] {
    return StatusReport{run_.status(), meter_->sensors(), limits,
                        throttle_ ? throttle_->level() : 1};
  };
  Listener& listener = listen_->listener;
  routes_.emplace(run_,
                  Routes::Setup{{config.server.token, listener.host}, listen_->folders, observe});
  server_.emplace(std::move(listener.socket),
                  [this](const HttpRequest& request) { return routes_->answer(request); });
  log::info("serving at http://{}:{}/", listener.host, listener.port);
}

}  // namespace framejet
