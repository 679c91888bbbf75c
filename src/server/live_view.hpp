#pragma once

#include "server/http.hpp"

namespace framejet {

/// The page in src/service/page/, with a policy that lets only its own script and style run. It
/// holds nothing of the run, and fetches all that it shows.
HttpResponse live_view();

}  // namespace framejet
