#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "framejet/tensor.hpp"

namespace framejet {

/// A safetensors file of named weights. Its errors are ModelErrors that do not name the file.
class Safetensors {
 public:
  static constexpr std::int64_t kMaxBytes = std::int64_t{8} << 30;

  /// Takes the whole file, and checks its header.
  explicit Safetensors(std::string bytes);

  bool contains(const std::string& name) const { return entries_.contains(name); }
  /// Converts bfloat16 to float32.
  Tensor read(const std::string& name) const;

 private:
  struct Entry {
    std::string type;
    Shape shape;
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  std::string bytes_;
  std::map<std::string, Entry> entries_;
};

}  // namespace framejet
