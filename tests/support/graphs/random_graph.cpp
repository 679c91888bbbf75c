#include "support/graphs/random_graph.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "support/graphs/graph_cases.hpp"

namespace framejet::test {
namespace {

using enum Function;

/// Grows a random graph. Every value that later nodes may read has four axes.
class RandomNet : public Net {
 public:
  RandomNet(Graph& graph, unsigned seed) : Net(graph), generator_(seed) {}

  void grow() {
    constexpr ValueId (RandomNet::*kMoves[])(ValueId) = {&RandomNet::convolve,
                                                         &RandomNet::convolve,
                                                         &RandomNet::activate,
                                                         &RandomNet::combine,
                                                         &RandomNet::combine,
                                                         &RandomNet::shuffle,
                                                         &RandomNet::refold,
                                                         &RandomNet::cut,
                                                         &RandomNet::join,
                                                         &RandomNet::rejoin,
                                                         &RandomNet::project,
                                                         &RandomNet::normalise,
                                                         &RandomNet::attend,
                                                         &RandomNet::resample,
                                                         &RandomNet::reduce,
                                                         &RandomNet::focus,
                                                         &RandomNet::regress,
                                                         &RandomNet::branch,
                                                         &RandomNet::magnify,
                                                         &RandomNet::glance,
                                                         &RandomNet::extend,
                                                         &RandomNet::widen,
                                                         &RandomNet::attend_in_windows,
                                                         &RandomNet::deform,
                                                         &RandomNet::enlarge,
                                                         &RandomNet::pick_token};
    values_ = {
        input({one_of({1, 1, 2}), one_of({3, 4, 8, 12}), 2 * between(1, 4), 2 * between(1, 5)})};
    for (int moves = between(3, 12); moves > 0; --moves) {
      const ValueId result = (this->*kMoves[between(0, std::ssize(kMoves) - 1)])(some_value());
      if (element_count(shape(result)) <= 8192) {
        values_.push_back(result);
      }
    }
    output(values_.back());
    for (int more = between(0, 2); more > 0; --more) {
      output(some_value());
    }
  }

 private:
  int between(std::int64_t low, std::int64_t high) {
    return static_cast<int>(low + generator_() % (high - low + 1));
  }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Usually picks the newest value, which creates chains for the passes to fuse.
  ValueId some_value() {
    return between(0, 3) > 0 ? values_.back() : values_[between(0, std::ssize(values_) - 1)];
  }

  /// An earlier value with the shape of `x` on every axis but `free_axis`. It may be `x` itself.
  ValueId partner_of(ValueId x, int free_axis = -1) {
    std::vector<ValueId> partners{x};
    for (const ValueId value : values_) {
      Shape other = shape(value);
      if (free_axis >= 0) {
        other[free_axis] = shape(x)[free_axis];
      }
      if (value != x && other == shape(x)) {
        partners.push_back(value);
      }
    }
    return partners[between(0, std::ssize(partners) - 1)];
  }

  ValueId broadcasting_constant(Shape to, float low, float high) {
    for (std::int64_t& extent : to) {
      extent = between(0, 2) == 0 ? extent : 1;
    }
    return random({to.begin() + between(0, 2), to.end()}, low, high);
  }

  ValueId convolve(ValueId x) {
    const auto channels = static_cast<int>(shape(x)[1]);
    const int groups = one_of({1, 1, 1, channels, std::gcd(channels, 2)});
    return conv(x, groups == 1 ? one_of({channels, 5, 8, 16}) : channels, one_of({1, 1, 3}),
                one_of({1, 1, 2}), groups);
  }

  ValueId activate(ValueId x) {
    if (between(0, 3) == 0) {
      const ValueId curve = apply(kErf, {apply(kDiv, {x, one_of({std::sqrt(2.0), 1.5})})});
      return apply(kMul, {apply(kMul, {x, apply(kAdd, {curve, 1.0})}), 0.5});
    }
    return between(0, 2) == 0 ? silu(x) : apply(one_of({kRelu, kTanh, kNeg, kHardSwish}), {x});
  }

  ValueId combine(ValueId x) {
    const Function function = one_of({kAdd, kSub, kMul, kMax, kDiv});
    const ValueId constant = broadcasting_constant(shape(x), 0.5F, 1.5F);
    const ValueId other =
        function == kDiv || between(0, 1) == 0 ? constant : apply(kTanh, {partner_of(x)});
    return function == kDiv || between(0, 1) == 0 ? apply(function, {x, other})
                                                  : apply(function, {other, x});
  }

  ValueId shuffle(ValueId x) {
    std::vector order{0, 1, 2, 3};
    std::swap(order[between(1, 3)], order[between(0, 3)]);
    std::swap(order[between(1, 3)], order[between(1, 3)]);
    return transpose(x, order);
  }

  ValueId refold(ValueId x) {
    Shape to = shape(x);
    const int from = between(0, 3);
    const std::int64_t factor = one_of({to[from], std::gcd(to[from], std::int64_t{2})});
    to[from] /= factor;
    to[between(1, 3)] *= factor;
    return reshape(x, to);
  }

  ValueId cut(ValueId x) {
    const int axis = between(1, 3);
    const std::int64_t start = between(0, shape(x)[axis] - 1);
    const std::int64_t step = one_of({1, 1, 2, -1});
    const std::int64_t room = step < 0 ? start : (shape(x)[axis] - 1 - start) / step;
    return slice(x, {axis, start, between(0, room) + 1, step});
  }

  ValueId join(ValueId x) {
    const int axis = one_of({1, 1, 2, 3});
    return concat(axis, {partner_of(x, axis), x, partner_of(x, axis)});
  }

  ValueId rejoin(ValueId x) {
    const std::int64_t half = shape(x)[1] / 2;
    const ValueId rest = slice(x, {1, half, shape(x)[1] - half});
    return concat(1, {slice(x, {1, 0, half}), between(0, 1) == 0 ? rest : activate(rest)});
  }

  ValueId project(ValueId x) {
    const std::int64_t features = one_of({shape(x)[3], std::int64_t{8}, std::int64_t{5}});
    const float bound = 1 / std::sqrt(static_cast<float>(shape(x)[3]));
    return linear(x, {random({features, shape(x)[3]}, -bound, bound), random({features})});
  }

  ValueId normalise(ValueId x) {
    x = apply(kAdd,
              {x, random(shape(x))});  // Of equal elements, only rounding errors would remain.
    const op::Reduce mean{op::Reduce::Kind::kMean,
                          one_of<std::vector<int>>({{1}, {3}, {3}, {2, 3}, {1, 3}})};
    const ValueId centred = apply(kSub, {x, add(mean, {x})});
    const ValueId variance = add(mean, {apply(kPow, {one_of({centred, centred, x}), 2.0})});
    return combine(apply(kDiv, {centred, apply(kSqrt, {apply(kAdd, {variance, 0.5})})}));
  }

  ValueId attend(ValueId x) {
    const ValueId keys = partner_of(x, 2);
    ValueId scores = matmul(apply(kTanh, {x}), transpose(keys, {0, 1, 3, 2}));
    for (int count = between(0, 2); count > 0; --count) {
      scores = between(0, 1) == 0
                   ? apply(kMul, {scores, one_of({0.3, -0.3})})
                   : apply(kAdd, {broadcasting_constant(shape(scores), -2, 2), scores});
    }
    return matmul(add(op::Softmax{one_of({3, 3, 2})}, {scores}), partner_of(keys, 3));
  }

  ValueId resample(ValueId x) {
    const op::Window window{{3, 2}, {between(1, 2), 1}, {1, 1}, {1, 0}, {1, 1}};
    switch (between(0, 3)) {
      case 0:
        return add(op::Pool{one_of({op::Pool::Kind::kMax, op::Pool::Kind::kAverage}), window}, {x});
      case 1:
        return add(op::Pad{{0, 0, between(0, 1), 0}, {0, between(0, 2), 0, between(0, 1)}}, {x});
      case 2:
        return pick(x, 2, {0, between(0, shape(x)[2] - 1), 0, 0});
      default:
        return expand(slice(x, {3, 0, 1}), shape(x));
    }
  }

  ValueId reduce(ValueId x) {
    const op::Reduce op{one_of({op::Reduce::Kind::kMean, op::Reduce::Kind::kMax}),
                        one_of<std::vector<int>>({{1}, {2, 3}})};
    return apply(kMul, {x, apply(kSigmoid, {add(op, {x})})});
  }

  ValueId focus(ValueId x) {
    const Shape s = shape(x);
    if (s[2] < 2 || s[3] < 2) {
      return x;
    }
    std::vector<ValueId> quarters(4);
    for (int i = 0; i < 4; ++i) {
      quarters[i] = slice(slice(x, {2, between(0, 1), s[2] / 2, 2}), {3, i % 2, s[3] / 2, 2});
    }
    return conv(concat(1, quarters), 8, 3);
  }

  ValueId regress(ValueId x) { return conv(add(op::Softmax{one_of({1, 1, 2})}, {x}), 1); }

  ValueId branch(ValueId x) {
    const auto arm = [&] {
      const ValueId y = conv(x, 8, one_of({1, 3, 3}));
      return between(0, 2) == 0 ? y : conv(apply(one_of({kRelu, kRelu, kTanh}), {y}), 8);
    };
    const ValueId left = arm();
    return apply(one_of({kAdd, kAdd, kSub}), {left, arm()});
  }

  ValueId magnify(ValueId x) {
    const ValueId coarse = conv(x, 8, 1, 2);
    op::Resize resize;
    for (const int axis : {2, 3}) {
      op::Resize::Axis& table = resize.axes.emplace_back(op::Resize::Axis{axis});
      table.weights.resize(shape(x)[axis], 1);
      table.sources.resize(shape(x)[axis]);
      std::ranges::generate(table.sources, [i = 0]() mutable { return i++ / 2; });
    }
    std::vector parts{add(resize, {coarse}), conv(x, 16)};
    std::swap(parts[0], parts[between(0, 1)]);
    return conv(concat(1, parts), 8);
  }

  ValueId glance(ValueId x) {
    const ValueId scores = matmul(apply(kTanh, {x}), transpose(partner_of(x, 2), {0, 1, 3, 2}));
    const ValueId biased = apply(kAdd, {scores, broadcasting_constant(shape(scores), -2, 2)});
    return cut(add(op::Softmax{3}, {biased}));
  }

  ValueId extend(ValueId x) {
    const int axis = one_of({1, 1, 2});
    std::vector parts{x, partner_of(x, axis)};
    values_.push_back(activate(concat(axis, parts)));
    parts.insert(parts.begin() + between(0, 2), values_.back());
    return concat(axis, parts);
  }

  ValueId widen(ValueId x) {
    const int stride = between(1, 2);
    const int channels = one_of({8, 32});
    const ValueId narrow = activate(conv(x, 8));
    const ValueId wide = apply(
        kAdd, {conv(narrow, 16), between(0, 1) == 0 ? conv(x, 16, 3) : random({1, 16, 1, 1})});
    return apply(kAdd, {conv(activate(conv(conv(wide, 8), 8, 3, stride)), channels),
                        conv(wide, channels, 1, stride)});
  }

  /// A Resize whose weights do not always add up to 1, and a convolution of it.
  ValueId enlarge(ValueId x) {
    op::Resize::Axis table{one_of({1, 2, 3, 3}), 2};
    for (int i = 0; i < 2 * shape(x)[table.axis]; ++i) {
      table.sources.insert(table.sources.end(), {i / 2, i / 3});
      table.weights.insert(table.weights.end(), {0.75F, between(0, 30) == 0 ? 0.0F : 0.25F});
    }
    return conv(add(op::Resize{{table}}, {x}), 3);
  }

  ValueId pick_token(ValueId x) {
    const ValueId mixed = project(between(0, 1) == 0 ? attend(x) : shuffle(project(x)));
    return cut(between(0, 1) == 0 ? combine(mixed)
                                  : normalise(between(0, 1) == 0 ? mixed : refold(mixed)));
  }

  ValueId deform(ValueId x) {
    const Shape points{shape(x)[0], 1, 3, 2};
    const bool stacks = between(0, 1) == 0;
    std::vector<ValueId> levels(between(1, 5));
    for (ValueId& level : levels) {
      const auto pixels = [&] { return apply(kAdd, {apply(kMul, {input(points), 1.5}), 1.0}); };
      level = add(op::Sample{}, {x, pixels(), between(0, 1) == 0 ? pixels() : input(points)});
      level = stacks ? unsqueeze(level, 3) : level;
    }
    const ValueId all =
        reshape(concat(3, levels), {points[0], shape(x)[1], 3, 2 * std::ssize(levels)});
    const ValueId weights = random(
        {points[0], one_of({std::int64_t{1}, std::int64_t{1}, shape(x)[1]}), 3, shape(all)[3]});
    return add(op::Reduce{op::Reduce::Kind::kSum, {one_of({3, 3, 2})}},
               {apply(kMul, {all, weights})});
  }

  /// Windows are the columns of `x`. They are not always put back as they were, or read only once.
  ValueId attend_in_windows(ValueId x) {
    const Shape s = shape(x);
    const auto turned = [&](ValueId y) { return transpose(y, {0, 2, 1, 3}); };
    const bool flips = between(0, 1) == 0;
    const ValueId columns = turned(flips ? flip(x, 1) : x);
    const ValueId windows = reshape(columns, {s[0] * s[2], s[1], s[3]});
    const auto layer = [&](ValueId y) {
      const Shape bias = between(0, 9) == 0 ? Shape{s[1], 4} : Shape{4};
      return apply(kAdd, {matmul(y, random({shape(y).back(), 4}, -0.3F, 0.3F)), random(bias)});
    };
    const ValueId mixed = layer(attention(layer(windows), layer(windows), layer(windows), 2,
                                          random({s[0] * s[2], 1, s[1], s[1]})));
    if (between(0, 5) == 0) {
      output(one_of({columns, windows, mixed}));
    }
    const ValueId back = turned(reshape(mixed, {s[0], s[2], s[1], 4}));
    return flips != (between(0, 5) == 0) ? flip(back, 1) : back;
  }

  std::minstd_rand generator_;
  std::vector<ValueId> values_;
};

}  // namespace

Graph random_graph(unsigned seed) {
  Graph graph;
  RandomNet(graph, seed * 7919 + 1).grow();
  return graph;
}

}  // namespace framejet::test
