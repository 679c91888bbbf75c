#include "compiler/plan/axis_orders.hpp"

#include <algorithm>

namespace framejet {

AxisOrder order_of(const Layout& layout) {
  AxisOrder order = identity_order(layout.shape.size());
  std::ranges::stable_sort(order, std::greater<>(), [&](int axis) {
    // A broadcast axis has no place in memory, so it sorts as outermost.
    return layout.strides[axis] == 0 ? INT64_MAX : std::abs(layout.strides[axis]);
  });
  return order;
}

Layout ordered_layout(const TensorType& stored, const AxisOrder& order, std::int64_t multiple) {
  Layout layout{stored.element, stored.shape, Strides(order.size()), 1};
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = layout.item_stride;
    layout.item_stride *= round_up(stored.shape[*axis], axis == order.rbegin() ? multiple : 1);
  }
  return layout;
}

}  // namespace framejet
