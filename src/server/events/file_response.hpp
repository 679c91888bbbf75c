#pragma once

#include <string>

#include "server/http.hpp"

namespace framejet {

/// Answers with a picture, a clip or a clip's boxes, or with the part that the request's Range
/// header asks for. Throws an HttpError if `path` is no such regular file.
HttpResponse file_response(const std::string& path, const HttpRequest& request);

}  // namespace framejet
