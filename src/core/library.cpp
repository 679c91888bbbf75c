#include "core/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <vector>

#include "framejet/error.hpp"

namespace framejet {

Library Library::open(std::string_view what, std::span<const std::string> candidates,
                      std::string_view remedy) {
  const char* chosen_folder = std::getenv("FRAMEJET_RUNTIME");
  const std::string folder = chosen_folder != nullptr ? chosen_folder : FRAMEJET_RUNTIME_DIR;
  std::vector<std::string> paths(candidates.begin(), candidates.end());
  for (const std::string& name : candidates) {
    if (name.find('/') == std::string::npos) {
      paths.push_back(fmt::format("{}/{}", folder, name));
    }
  }

  std::string cause = "it was not found";
  for (const std::string& path : paths) {
    if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
      return Library(handle);
    }
    // A file that is there but does not load says more than one that is absent.
    const std::string_view message = dlerror();
    if (!message.starts_with(path + ": cannot open shared object file")) {
      cause = message;
    }
  }
  throw DeviceError("cannot load {}: {}; {}", what, cause, remedy);
}

std::string Library::path() const {
  link_map* entry = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) == 0 ? entry->l_name : "";
}

void* Library::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    throw DeviceError("{} is too old: it has no {}", path(), symbol);
  }
  return address;
}

}  // namespace framejet
