#pragma once

#include "compiler/ir/graph.hpp"

namespace framejet::test {

/// A small graph of random layers, views and pieces of real networks, wired at random. Its results
/// stay near 1 and depend smoothly on its inputs, so that rounding cannot change them much.
Graph random_graph(unsigned seed);

}  // namespace framejet::test
