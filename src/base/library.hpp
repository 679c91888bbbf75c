#pragma once

#include <span>
#include <string>
#include <string_view>

namespace framejet {

/// A shared library that is loaded at run time, so that one build serves machines without it. It
/// stays loaded: drivers and thread pools do not survive being unloaded.
class Library {
 public:
  /// Loads the first of `candidates` that works: each by its path or the system's search, and then
  /// in the run-time folder. Otherwise throws a DeviceError that names `what`, the cause and the
  /// `remedy`.
  static Library open(std::string_view what, std::span<const std::string> candidates,
                      std::string_view remedy);

  /// Throws DeviceError if the library has no such symbol.
  template <typename Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(find(symbol));
  }

  /// Loads `file` from this library's folder, if it is there. It is then found by its name alone.
  void load_neighbour(std::string_view file) const;

  /// The file that was loaded.
  std::string path() const;

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* find(const char* symbol) const;

  void* handle_;
};

/// `$FRAMEJET_RUNTIME`, or else `framejet-runtime` beside the file that holds this code.
std::string runtime_folder();

/// The folder of Python's packages, if this code is part of one there. Otherwise it is empty.
std::string python_packages_folder();

}  // namespace framejet
