#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace framejet {

/// The base of everything that framejet throws. A message is one line that says where, what was
/// found and what is accepted.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Wrong options, or a wrong pipeline file.
class ConfigError : public Error {
  using Error::Error;
};

/// A model that cannot be read, compiled or run on the given tensors.
class ModelError : public Error {
  using Error::Error;
};

/// A video, image or folder that cannot be read.
class SourceError : public Error {
  using Error::Error;
};

/// A result that cannot be written.
class OutputError : public Error {
  using Error::Error;
};

/// A GPU, driver or run-time library that is missing or has failed.
class DeviceError : public Error {
  using Error::Error;
};

}  // namespace framejet
