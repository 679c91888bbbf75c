#pragma once

#include <vector>

#include "compiler/plan/plan.hpp"
#include "compiler/plan/precisions.hpp"

namespace framejet {

/// How a port's elements are stored, unless it is a native picture.
inline DataType port_element(const Graph& graph, const Port& port, const PlanOptions& options) {
  return options.native_ports ? graph.type(port.value).element : port.declared;
}

/// Channels last, with each pixel padded to whole vectors: what any convolution can read.
Layout conv_layout(const Shape& shape, Precision precision);

/// By value: the element type and strides that it would have in a buffer of its own, chosen so
/// that its readers need no copy where that is possible.
std::vector<Layout> natural_layouts(const Graph& graph, const PlanOptions& options,
                                    const Precisions& precisions);

/// True for a Pad that only appends channels of zeros to an NCHW tensor.
bool appends_zero_channels(const Op& op);

}  // namespace framejet
