#pragma once

#include <string>

#include "server/http.hpp"
#include "server/run_handle.hpp"

namespace framejet {

/// The routes below /events. They read the store, or without one the run's latest events.
class EventRoutes {
 public:
  /// `store` is the database's path, or empty. `is_live` is false if only a store is served.
  EventRoutes(const RunHandle& run, std::string store, bool is_live)
      : run_(run), store_(std::move(store)), is_live_(is_live) {}

  HttpResponse list(const HttpRequest& request) const;
  HttpResponse counts(const HttpRequest& request) const;
  HttpResponse summary() const;
  /// /events/ID, or one of that event's files, as in /events/ID/clip. A request never gives a path.
  HttpResponse event(const HttpRequest& request) const;

 private:
  /// Returns `use(reader)`, for a store::EventReader or RecentEvents.
  template <typename Use>
  auto read(const Use& use) const;

  const RunHandle& run_;
  std::string store_;
  bool is_live_;
};

}  // namespace framejet
