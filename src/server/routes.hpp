#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <vector>

#include "server/access.hpp"
#include "server/events/event_routes.hpp"
#include "server/preview_renderer.hpp"
#include "server/status_report.hpp"

namespace framejet {

/// The HTTP API: checks access and dispatches each request to the run. See docs/reference/http.md.
class Routes {
 public:
  struct Setup {
    AccessRules access;
    std::vector<std::filesystem::path> folders;  ///< `server.folders`, with links resolved.
    std::function<StatusReport()> observe;
    std::string store;    ///< The event store's path, if there is one.
    bool is_live = true;  ///< False if a store is served without a run.
  };

  Routes(RunHandle& run, Setup setup)
      : run_(run),
        setup_(std::move(setup)),
        previews_(run),
        events_(run, setup_.store, setup_.is_live) {}

  /// Turns exceptions into error responses.
  HttpResponse answer(const HttpRequest& request);

 private:
  HttpResponse route(const HttpRequest& request);
  HttpResponse picture(const HttpRequest& request);
  HttpResponse add_source(const HttpRequest& request);
  HttpResponse remove_source(const HttpRequest& request);
  std::vector<RuleConfig> rules_for(const HttpRequest& request) const;
  HttpResponse set_rule(const HttpRequest& request);
  HttpResponse remove_rule(const HttpRequest& request);
  bool has_source(const std::string& name) const;

  RunHandle& run_;
  Setup setup_;
  PreviewRenderer previews_;
  EventRoutes events_;
  std::mutex rules_mutex_;  ///< So that two requests that change one rule lose neither change.
};

}  // namespace framejet
