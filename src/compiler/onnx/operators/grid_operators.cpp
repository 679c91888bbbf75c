#include <algorithm>

#include "compiler/onnx/windows.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

struct GridSampleMode {
  enum class Filter { kLinear, kNearest, kCubic };
  enum class Outside { kZeros, kBorder, kReflection };

  Filter filter = Filter::kLinear;
  Outside outside = Outside::kZeros;
  bool aligns_corners = false;
};

GridSampleMode read_grid_mode(Call& call) {
  constexpr std::string_view kFilters[] = {"linear",   "nearest", "cubic",
                                           "bilinear", "nearest", "bicubic"};
  constexpr std::string_view kOutsides[] = {"zeros", "border", "reflection"};
  const bool has_old_word = call.find<std::string>("mode").value_or("").starts_with("bi");
  return {static_cast<GridSampleMode::Filter>(
              call.word("mode", std::span(kFilters).subspan(has_old_word ? 3 : 0, 3))),
          static_cast<GridSampleMode::Outside>(call.word("padding_mode", kOutsides)),
          call.flag("align_corners")};
}

ValueId scale_and_shift(Call& call, ValueId x, double scale, double shift) {
  return call.apply(kAdd, {call.apply(kMul, {x, scale}), shift});
}

/// Applies border or reflection padding to a pixel coordinate. Zero padding leaves it unchanged.
ValueId bring_inside(Call& call, const GridSampleMode& mode, ValueId x, double extent) {
  const double span = mode.aligns_corners ? extent - 1 : extent;
  if (mode.outside == GridSampleMode::Outside::kReflection && span > 0) {
    const double low = mode.aligns_corners ? 0 : -0.5;
    const ValueId phase =
        call.apply(kFmod, {call.apply(kAbs, {call.apply(kSub, {x, low})}), 2 * span});
    x = call.apply(kAdd, {call.apply(kMin, {phase, call.apply(kSub, {2 * span, phase})}), low});
  }
  return mode.outside == GridSampleMode::Outside::kZeros ? x : call.clip(x, 0.0, extent - 1);
}

/// One source pixel of an interpolation along one axis, and its weight.
struct Tap {
  ValueId place = 0;
  ValueId weight = 0;
};

std::vector<Tap> linear_taps(Call& call, ValueId x) {
  const ValueId low = call.apply(kFloor, {x});
  const ValueId fraction = call.apply(kSub, {x, low});
  return {{low, call.apply(kSub, {1.0, fraction})}, {call.apply(kAdd, {low, 1.0}), fraction}};
}

std::vector<Tap> cubic_taps(Call& call, ValueId x) {
  // Keys' cubic kernel with a = -0.75: each tap's weight is a polynomial in the fraction.
  constexpr double kPolynomials[4][4] = {
      {-0.75, 1.5, -0.75, 0}, {1.25, -2.25, 0, 1}, {-1.25, 1.5, 0.75, 0}, {0.75, -0.75, 0, 0}};
  const ValueId low = call.apply(kFloor, {x});
  const ValueId fraction = call.apply(kSub, {x, low});
  std::vector<Tap> taps;
  for (const auto& factors : kPolynomials) {
    ValueId weight = scale_and_shift(call, fraction, factors[0], factors[1]);
    for (const double factor : {factors[2], factors[3]}) {
      weight = call.apply(kAdd, {call.apply(kMul, {weight, fraction}), factor});
    }
    taps.push_back({call.apply(kAdd, {low, static_cast<double>(taps.size()) - 1}), weight});
  }
  return taps;
}

/// The taps along one axis, with clamped int32 indices. Taps outside the image get a weight of 0.
std::vector<Tap> grid_taps(Call& call, const GridSampleMode& mode, ValueId x, double extent) {
  using enum GridSampleMode::Filter;
  const ValueId near = mode.filter == kCubic ? x : bring_inside(call, mode, x, extent);
  std::vector<Tap> taps = mode.filter == kCubic ? cubic_taps(call, near)
                          : mode.filter == kLinear
                              ? linear_taps(call, near)
                              : std::vector<Tap>{{call.apply(kRound, {near}), call.scalar(1)}};
  for (Tap& tap : taps) {
    const ValueId place = bring_inside(call, mode, tap.place, extent);
    const ValueId inside = call.clip(place, 0.0, extent - 1);
    tap = {call.cast(inside, DataType::kInt32),
           call.apply(kSelect, {call.apply(kEqual, {place, inside}), tap.weight, 0.0})};
  }
  return taps;
}

/// Cubic, 1-D and 3-D sampling, which op::Sample lacks: one Gather for each combination of taps.
ValueId sample_by_taps(Call& call, const GridSampleMode& mode, const Outputs& coordinates) {
  const Shape image = call.shape(call.input(0));
  const Shape extents = spatial_extents(call, call.input(0));
  const Shape flat{image[0], 1,
                   extent_product(call.shape(coordinates[0]), 1, call.rank(coordinates[0]))};
  std::vector<Tap> taps{{call.scalar(0, DataType::kInt32), call.scalar(1)}};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const auto extent = static_cast<double>(extents[axis]);
    std::vector<Tap> combined;
    for (const Tap& inner : grid_taps(call, mode, call.reshape(coordinates[axis], flat), extent)) {
      for (const Tap& outer : taps) {
        combined.push_back(
            {call.apply(kAdd, {call.apply(kMul, {outer.place, extent}), inner.place}),
             call.apply(kMul, {outer.weight, inner.weight})});
      }
    }
    taps = combined;
  }
  const ValueId pixels = call.reshape(call.input(0), {image[0], image[1], element_count(extents)});
  std::optional<ValueId> sum;
  for (const Tap& tap : taps) {
    const ValueId positions = call.expand(tap.place, {image[0], image[1], flat[2]});
    const ValueId term =
        call.apply(kMul, {call.add(op::Gather{2}, {pixels, positions}), tap.weight});
    sum = sum ? call.apply(kAdd, {*sum, term}) : term;
  }
  Shape result = call.shape(coordinates[0]);
  result[1] = image[1];
  return call.reshape(sum.value(), result);
}

Outputs grid_sample(Call& call) {
  const GridSampleMode mode = read_grid_mode(call);
  const ValueId image = call.input(0);
  const Shape extents = spatial_extents(call, image);
  const int count = static_cast<int>(extents.size());
  const Shape grid = call.shape(call.input(1));
  if (std::ssize(grid) != count + 2 || grid[0] != call.shape(image)[0] || grid.back() != count) {
    throw ModelError("a grid of {} does not fit {}", to_string(grid), to_string(call.shape(image)));
  }
  Outputs coordinates;  // In pixels, as [N, 1, positions...], in the image's axis order.
  for (int axis = 0; axis < count; ++axis) {
    const auto last = static_cast<double>(extents[axis] - 1);
    const ValueId given = call.unsqueeze(call.at(call.input(1), count + 1, count - 1 - axis), 1);
    coordinates.push_back(
        scale_and_shift(call, given, mode.aligns_corners ? last / 2 : (last + 1) / 2, last / 2));
  }
  if (count != 2 || mode.filter == GridSampleMode::Filter::kCubic) {
    return {sample_by_taps(call, mode, coordinates)};
  }
  const auto placed = [&](int axis) {
    const ValueId x =
        bring_inside(call, mode, coordinates[axis], static_cast<double>(extents[axis]));
    return mode.filter == GridSampleMode::Filter::kNearest ? call.apply(kRound, {x}) : x;
  };
  return {call.add(op::Sample{}, {image, placed(1), placed(0)})};
}

/// Uses elementwise arithmetic, because a MatMul could round the coordinates to float16.
Outputs affine_grid(Call& call) {
  const Shape size = call.integers("size", 1);
  const int count = static_cast<int>(size.size()) - 2;
  if (count < 1 || call.shape(call.input(0)) != Shape{size[0], count, count + 1}) {
    throw ModelError("matrices of {} do not fit {}", to_string(call.shape(call.input(0))),
                     to_string(size));
  }
  const auto column = [&](int index) {
    Shape shape(size.size(), 1);
    shape.front() = size[0];
    shape.back() = count;
    return call.reshape(call.at(call.input(0), 2, index), shape);
  };
  ValueId sum = column(count);
  for (int axis = 0; axis < count; ++axis) {
    const auto extent = static_cast<double>(table_extent(size[2 + axis]));
    const double spacing = 2 / (call.flag("align_corners") ? std::max(extent - 1, 1.0) : extent);
    const ValueId places =
        scale_and_shift(call, call.arange(size[2 + axis], DataType::kFloat32), spacing,
                        call.flag("align_corners") ? -1 : spacing / 2 - 1);
    const ValueId along = call.along_axis(places, 1 + axis, count + 2);
    sum = call.apply(kAdd, {sum, call.apply(kMul, {column(count - 1 - axis), along})});
  }
  return {sum};
}

/// RoiAlign's regions along one axis, the height or the width.
struct RegionSide {
  ValueId start = 0;   ///< [regions, 1, 1], in pixels.
  ValueId length = 0;  ///< [regions, 1, 1], in pixels.
  int bins = 1;
  std::int64_t extent = 0;

  ValueId clamp(Call& call, ValueId x) const {
    return call.clip(x, 0.0, static_cast<double>(extent - 1));
  }
  /// False for samples more than a pixel outside the image, which count as 0.
  ValueId is_near(Call& call, ValueId x) const {
    return call.apply(kEqual, {x, call.clip(x, -1.0, static_cast<double>(extent))});
  }
};

RegionSide read_region_side(Call& call, int side) {
  constexpr std::string_view kMappings[] = {"half_pixel", "output_half_pixel"};
  const bool is_centred =
      call.word("coordinate_transformation_mode", kMappings) == 0 && call.opset() >= 16;
  const auto edge = [&](int column) {
    return scale_and_shift(call, call.unsqueeze(call.slice(call.input(1), {1, column, 1}), 2),
                           call.real("spatial_scale", 1), is_centred ? -0.5 : 0);
  };
  const ValueId start = edge(1 - side);
  const ValueId length = call.apply(kSub, {edge(3 - side), start});
  const char* name = side == 0 ? "output_height" : "output_width";
  return {start, is_centred ? length : call.apply(kMax, {length, 1.0}),
          window_number(name, call.integer(name, 1), 1), call.shape(call.input(0))[2 + side]};
}

/// Stacks the batch's images vertically, as [channels, batch * height, width].
ValueId stacked_images(Call& call) {
  const Shape s = call.shape(call.input(0));
  return call.reshape(call.move_axis(call.input(0), 0, 1), {s[1], s[0] * s[2], s[3]});
}

/// Each region's batch index, shaped to broadcast along the first of `rank` axes.
ValueId batch_indices(Call& call, int rank) {
  return call.along_axis(call.cast(call.input(2), DataType::kFloat32), 0, rank);
}

ValueId pool_samples(Call& call, const RegionSide& rows, const RegionSide& columns, int samples,
                     bool takes_max) {
  const std::int64_t regions = call.shape(rows.start)[0];
  const auto spread = [&](const RegionSide& side, const Shape& shape) {
    const std::int64_t count = std::int64_t{side.bins} * samples;
    const ValueId fractions =
        scale_and_shift(call, call.arange(count, DataType::kFloat32), 1.0 / count, 0.5 / count);
    return call.reshape(call.apply(kAdd, {side.start, call.apply(kMul, {side.length, fractions})}),
                        shape);
  };
  const ValueId y = spread(rows, {regions, rows.bins, samples, 1, 1});
  const ValueId x = spread(columns, {regions, 1, 1, columns.bins, samples});

  const ValueId tall = call.unsqueeze(stacked_images(call), 0);
  const std::int64_t channels = call.shape(tall)[1];
  const ValueId top = call.apply(kMul, {batch_indices(call, 5), static_cast<double>(rows.extent)});
  const Shape points{regions, rows.bins, samples, columns.bins, samples};
  const auto sample = [&](ValueId row, ValueId column) {
    const auto flat = [&](ValueId place) {
      return call.reshape(call.expand(place, points),
                          {1, 1, regions, extent_product(points, 1, 5)});
    };
    const ValueId values =
        call.add(op::Sample{}, {tall, flat(column), flat(call.apply(kAdd, {row, top}))});
    return call.reshape(values, {channels, regions, rows.bins, samples, columns.bins, samples});
  };
  std::optional<ValueId> values;
  if (takes_max) {  // ONNX takes the maximum of the four bilinear terms, not of their sum.
    for (const Tap& row : linear_taps(call, rows.clamp(call, y))) {
      for (const Tap& column : linear_taps(call, columns.clamp(call, x))) {
        const ValueId term = call.apply(
            kMul, {sample(row.place, column.place), call.apply(kMul, {row.weight, column.weight})});
        values = values ? call.apply(kMax, {*values, term}) : term;
      }
    }
  } else {
    values = sample(rows.clamp(call, y), columns.clamp(call, x));
  }
  const ValueId is_near = call.apply(kAnd, {rows.is_near(call, y), columns.is_near(call, x)});
  const op::Reduce pool{takes_max ? op::Reduce::Kind::kMax : op::Reduce::Kind::kMean, {3, 5}};
  const ValueId pooled = call.add(pool, {call.apply(kSelect, {is_near, values.value(), 0.0})});
  return call.move_axis(call.reshape(pooled, {channels, regions, rows.bins, columns.bins}), 0, 1);
}

/// Each pixel's weight in each adaptive RoiAlign bin, along one axis: [regions, bins, extent].
ValueId pixel_shares(Call& call, const RegionSide& side) {
  // Adaptive samples are over half a pixel apart, so at most this many touch any one pixel.
  constexpr int kNearSamples = 6;
  const auto ramp = [&](std::int64_t count, int axis) {
    return call.along_axis(call.arange(count, DataType::kFloat32), axis, 4);
  };
  const ValueId size =
      call.apply(kDiv, {call.unsqueeze(side.length, 3), static_cast<double>(side.bins)});
  const ValueId count = call.apply(kCeil, {size});
  const ValueId spacing = call.apply(kDiv, {size, count});
  const ValueId edge = call.apply(
      kAdd, {call.unsqueeze(side.start, 3), call.apply(kMul, {size, ramp(side.bins, 1)})});
  const ValueId origin = call.apply(kAdd, {edge, call.apply(kMul, {spacing, 0.5})});
  const ValueId pixel = ramp(side.extent, 2);

  const ValueId to_reach = call.apply(kSub, {call.apply(kSub, {pixel, 1.0}), origin});
  const ValueId first =
      call.apply(kRelu, {call.apply(kFloor, {call.apply(kDiv, {to_reach, spacing})})});
  const ValueId number = call.apply(kAdd, {first, ramp(kNearSamples, 3)});
  const ValueId x = call.apply(kAdd, {origin, call.apply(kMul, {number, spacing})});
  const ValueId distance = call.apply(kAbs, {call.apply(kSub, {side.clamp(call, x), pixel})});
  const ValueId share =
      call.apply(kDiv, {call.apply(kRelu, {call.apply(kSub, {1.0, distance})}), count});
  const ValueId exists =
      call.apply(kAnd, {call.apply(kLess, {number, count}), side.is_near(call, x)});
  return call.at(call.add(op::Reduce{op::Reduce::Kind::kSum, {3}},
                          {call.apply(kSelect, {exists, share, 0.0})}),
                 3, 0);
}

/// Adaptive RoiAlign. The sample count depends on the data, but the mean is two matrix products.
ValueId pool_pixels(Call& call, const RegionSide& rows, const RegionSide& columns) {
  const Shape s = call.shape(call.input(0));
  const std::int64_t regions = call.shape(rows.start)[0];
  const ValueId is_own = call.apply(
      kEqual,
      {batch_indices(call, 4), call.along_axis(call.arange(s[0], DataType::kFloat32), 2, 4)});
  const ValueId down =
      call.apply(kSelect, {is_own, call.unsqueeze(pixel_shares(call, rows), 2), 0.0});
  const ValueId lines = call.matmul(
      call.reshape(down, {regions * rows.bins, s[0] * s[2]}),
      call.reshape(call.move_axis(stacked_images(call), 0, 1), {s[0] * s[2], s[1] * s[3]}));
  const ValueId bins = call.matmul(call.reshape(lines, {regions, rows.bins * s[1], s[3]}),
                                   call.move_axis(pixel_shares(call, columns), 2, 1));
  return call.move_axis(call.reshape(bins, {regions, rows.bins, s[1], columns.bins}), 2, 1);
}

Outputs roi_align(Call& call) {
  constexpr std::string_view kModes[] = {"avg", "max"};
  const bool takes_max = call.word("mode", kModes) == 1;
  if (call.rank(call.input(0)) != 4 || call.rank(call.input(1)) != 2) {
    throw ModelError("regions of {} do not fit {}", to_string(call.shape(call.input(1))),
                     to_string(call.shape(call.input(0))));
  }
  const RegionSide rows = read_region_side(call, 0);
  const RegionSide columns = read_region_side(call, 1);
  if (const std::int64_t samples = call.integer("sampling_ratio", 0); samples > 0) {
    return {
        pool_samples(call, rows, columns, window_number("sampling_ratio", samples, 1), takes_max)};
  }
  if (takes_max) {
    throw ModelError("a maximum needs a fixed number of samples: export it with a sampling_ratio");
  }
  return {pool_pixels(call, rows, columns)};
}

constexpr Operator kGridOperators[] = {
    {"AffineGrid", affine_grid},
    {"GridSample", grid_sample},
    {"RoiAlign", roi_align},
};

}  // namespace

std::span<const Operator> grid_operators() { return kGridOperators; }

}  // namespace framejet::onnx
