#pragma once

#include <optional>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// Axes from the outermost in memory to the innermost.
using AxisOrder = std::vector<int>;

inline AxisOrder channels_last_order() { return {0, 2, 3, 1}; }
AxisOrder order_of(const Layout& layout);

/// A dense layout with axes in `order`, whose innermost extent is rounded up to `multiple`.
Layout ordered_layout(const TensorType& stored, const AxisOrder& order, std::int64_t multiple = 1);

}  // namespace framejet
