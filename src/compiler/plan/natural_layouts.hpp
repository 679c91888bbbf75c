#pragma once

#include <vector>

#include "compiler/plan/plan.hpp"
#include "compiler/plan/precisions.hpp"

namespace framejet {

/// The element type that stores a model input or output, except an image with native_ports.
inline DataType port_element(const Graph& graph, const Port& port, const PlanOptions& options) {
  return options.native_ports ? graph.type(port.value).element : port.declared;
}

/// Channels last, with each pixel padded to 16 bytes. Every convolution kernel can read this.
Layout conv_layout(const Shape& shape, Precision precision);

/// The layout that each value would get in a buffer of its own, indexed by ValueId. Layouts are
/// chosen to spare the value's readers a copy where possible.
std::vector<Layout> natural_layouts(const Graph& graph, const PlanOptions& options,
                                    const Precisions& precisions);

bool appends_zero_channels(const Op& op);

}  // namespace framejet
