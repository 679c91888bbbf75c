#pragma once

#include "config/key_table.hpp"

namespace framejet {

inline void read_source(const YamlNode& node, SourceConfig& source) {
  kSourceKeys.read(node, source);
}

}  // namespace framejet
