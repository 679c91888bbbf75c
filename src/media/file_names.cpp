#include "framejet/file_names.hpp"

#include "media/file_types.hpp"

namespace framejet {

bool is_video_name(std::string_view path) { return has_video_extension(path); }

}  // namespace framejet
