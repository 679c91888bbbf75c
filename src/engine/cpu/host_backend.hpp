#pragma once

#include <utility>

#include "engine/backend.hpp"

namespace framejet {

inline std::unique_ptr<Backend> make_host_backend(const Device& device, Graph graph, CpuGoal goal,
                                                  std::optional<Precision> precision) {
  return device.kind == Device::Kind::kReference ? make_reference_backend(std::move(graph))
                                                 : make_cpu_backend(graph, goal, precision);
}

}  // namespace framejet
