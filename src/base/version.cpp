#include "framejet/version.hpp"

namespace framejet {

std::string_view version() { return FRAMEJET_VERSION; }

}  // namespace framejet
