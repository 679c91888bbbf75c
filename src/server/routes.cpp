#include "server/routes.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text/strings.hpp"
#include "media/url.hpp"
#include "server/live_view.hpp"
#include "server/metrics.hpp"
#include "server/source_request.hpp"
#include "server/status_json.hpp"

namespace framejet {
namespace {

constexpr std::string_view kOneSource = "/sources/";

HttpResponse refusal(HttpStatus status, std::string_view message) {
  return {.body = entry_json("error", without_credentials(message)), .status = status};
}

HttpError no_such_source(const std::string& name) {
  return {HttpStatus::kNotFound, "there is no source named '{}'", name};
}

/// Empty for an unknown path.
std::string_view methods_for(const std::string& path) {
  constexpr std::string_view kReadOnly[] = {"/", "/healthz", "/metrics", "/status", "/frame"};
  if (std::ranges::count(kReadOnly, path) > 0) {
    return "GET, HEAD";
  }
  return path == "/sources" ? "GET, HEAD, POST" : path.starts_with(kOneSource) ? "DELETE" : "";
}

/// A camera that is down is not unhealthy, since a restart would not bring it back. The response
/// needs no token, so it holds counts and no names.
HttpResponse health_of(const Status& status) {
  const auto failing = std::ranges::count_if(
      status.outputs, [](const OutputSummary& output) { return !output.error.empty(); });
  if (status.is_stopping) {
    return refusal(HttpStatus::kUnavailable, "the run is stopping");
  }
  if (failing > 0) {
    const std::string message = fmt::format("{} of {} outputs are failing or stalled: see /status",
                                            failing, status.outputs.size());
    return {.body = health_json("error", message, status), .status = HttpStatus::kUnavailable};
  }
  return {health_json("status", "ok", status)};
}

int width_asked_by(const HttpRequest& request) {
  constexpr int kMin = 16;
  constexpr int kMax = 1920;
  const std::string text = request.query.contains("width") ? request.query.at("width") : "1280";
  const int width = parse_integer<int>(text).value_or(0);
  if (width < kMin || width > kMax) {
    throw HttpError(HttpStatus::kBadRequest, "'width' must be from {} to {}", kMin, kMax);
  }
  return width;
}

}  // namespace

HttpResponse Routes::answer(const HttpRequest& request) {
  HttpResponse response;
  try {
    response = route(request);
  } catch (const HttpError& error) {
    response = refusal(error.status, error.what());
  } catch (const ConfigError& error) {
    response = refusal(HttpStatus::kBadRequest, error.what());
  } catch (const SourceError& error) {
    response = refusal(HttpStatus::kBadRequest, error.what());
  } catch (const std::exception& error) {
    log::error("HTTP: {}", without_credentials(error.what()));
    response = refusal(HttpStatus::kFailed, error.what());
  }
  response.headers.insert({{"Cache-Control", "no-store"},
                           {"Content-Security-Policy", "default-src 'none'"},
                           {"Cross-Origin-Resource-Policy", "same-origin"},
                           {"X-Content-Type-Options", "nosniff"}});
  return response;
}

HttpResponse Routes::route(const HttpRequest& request) {
  setup_.access.check_site(request);
  // Health probes can seldom send a token.
  if (request.path != "/healthz" && !setup_.access.is_authorised(request)) {
    // A browser renders the page despite the 401, and the page then asks for the token.
    HttpResponse response =
        request.path == "/" ? live_view() : refusal({}, "send `Authorization: Bearer TOKEN`");
    response.status = HttpStatus::kUnauthorized;
    response.headers.emplace("WWW-Authenticate", "Bearer");
    return response;
  }

  const std::string_view methods = methods_for(request.path);
  if (methods.empty()) {
    throw HttpError(HttpStatus::kNotFound,
                    "the paths are /, /healthz, /metrics, /status, /frame and /sources");
  }
  if (methods.find(request.method) == methods.npos) {
    HttpResponse response = refusal(HttpStatus::kWrongMethod, fmt::format("use {}", methods));
    response.headers.emplace("Allow", methods);
    return response;
  }
  if (request.method == "GET") {
    return get(request);
  }
  return request.method == "POST" ? add_source(request)
                                  : remove_source(request.path.substr(kOneSource.size()));
}

HttpResponse Routes::get(const HttpRequest& request) {
  if (request.path == "/") {
    return live_view();
  }
  if (request.path == "/healthz") {
    return health_of(run_.status());
  }
  if (request.path == "/metrics") {
    return {metrics_text(setup_.observe()), "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (request.path == "/status") {
    return {status_json(setup_.observe())};
  }
  return request.path == "/frame" ? picture(request)
                                  : HttpResponse{sources_json(run_.status().sources)};
}

HttpResponse Routes::picture(const HttpRequest& request) {
  const auto name = request.query.find("source");
  if (name == request.query.end()) {
    throw HttpError(HttpStatus::kBadRequest, "name a source, as in /frame?source=gate");
  }
  if (auto jpeg = previews_.picture_of(name->second, width_asked_by(request), request.stop)) {
    return {std::move(*jpeg), "image/jpeg"};
  }
  if (!has_source(name->second)) {
    throw no_such_source(name->second);
  }
  throw HttpError(HttpStatus::kUnavailable, "no frame came, or too many viewers are waiting");
}

HttpResponse Routes::add_source(const HttpRequest& request) {
  const auto [source, rules] = read_source_request(request, setup_.folders);
  try {
    return {.body = entry_json("name", run_.add_source(source, rules)),
            .status = HttpStatus::kCreated};
  } catch (const ConfigError& error) {
    if (run_.status().is_stopping) {
      return refusal(HttpStatus::kUnavailable, "the run is stopping");
    }
    return refusal(has_source(source.name) ? HttpStatus::kConflict : HttpStatus::kBadRequest,
                   error.what());
  }
}

HttpResponse Routes::remove_source(const std::string& name) {
  if (!run_.remove_source(name)) {
    throw no_such_source(name);
  }
  return {entry_json("name", name)};
}

bool Routes::has_source(const std::string& name) const {
  return std::ranges::any_of(run_.status().sources, [&](const SourceStatus& source) {
    return source.summary.name == name;
  });
}

}  // namespace framejet
