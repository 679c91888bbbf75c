#pragma once

#include "server/http.hpp"

namespace framejet {

/// The page in server/page/, with a Content Security Policy that allows only its own script and
/// style. It contains no data of the run: its script fetches that.
HttpResponse live_view();

}  // namespace framejet
