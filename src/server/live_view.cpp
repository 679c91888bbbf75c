#include "server/live_view.hpp"

#include <random>

#include "live_view_text.hpp"

namespace framejet {

HttpResponse live_view() {
  std::random_device random;
  const std::string nonce =
      fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  constexpr std::string_view kPlace = "{nonce}";
  std::string page(kLiveViewText);
  for (std::size_t at = 0; (at = page.find(kPlace, at)) != page.npos;) {
    page.replace(at, kPlace.size(), nonce);
  }
  // Trusted Types make the browser refuse any string that a script inserts as HTML.
  const std::string policy = fmt::format(
      "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; "
      "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'",
      nonce);
  return {.body = std::move(page),
          .type = "text/html; charset=utf-8",
          .headers = {{"Content-Security-Policy", policy}}};
}

}  // namespace framejet
