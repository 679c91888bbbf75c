#include "tasks/sot/follow_plan.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>

#include "base/text/strings.hpp"
#include "framejet/error.hpp"
#include "tasks/format_table.hpp"

namespace framejet {
namespace {

std::optional<ImagePort> square_picture(const TensorInfo& input) {
  try {
    const ImagePort port = image_port(input.type);
    return port.size.width == port.size.height ? std::optional(port) : std::nullopt;
  } catch (const ModelError&) {
    return std::nullopt;
  }
}

/// Finds the template and search inputs. Their names and order vary, but the template is smaller.
std::optional<std::array<SotPlan::Window, 2>> find_windows(const ModelDescription& model) {
  if (model.inputs.size() != 2) {
    return std::nullopt;
  }
  const std::optional<ImagePort> first = square_picture(model.inputs[0]);
  const std::optional<ImagePort> second = square_picture(model.inputs[1]);
  if (!first || !second || first->size == second->size) {
    return std::nullopt;
  }
  std::array<SotPlan::Window, 2> windows{{{0, *first}, {1, *second}}};
  if (first->size.width > second->size.width) {
    std::swap(windows[0], windows[1]);
  }
  return windows;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// The indices of the float outputs that have this shape, ignoring extents of 1.
std::vector<int> outputs_shaped(const ModelDescription& model, const Shape& shape) {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(model.outputs); ++i) {
    const TensorType& type = model.outputs[i].type;
    if (is_float(type.element) && without_ones(type.shape) == shape) {
      found.push_back(i);
    }
  }
  return found;
}

bool name_holds(const TensorInfo& output, std::string_view word) {
  return ascii_lower(output.name).find(word) != std::string::npos;
}

/// The size and offset maps have the same shape. Their names decide; then the graph, since only the
/// size has a sigmoid; and otherwise the size comes first, as in OSTrack's code.
bool is_offset_first(const ModelDescription& model, int first, int second) {
  const auto size_evidence = [&](int output) {
    const TensorInfo& info = model.outputs[output];
    const bool is_share = std::ranges::count(model.outputs_after_sigmoid, output) > 0;
    return std::tuple(name_holds(info, "size"), !name_holds(info, "offset"), is_share);
  };
  return size_evidence(second) > size_evidence(first);
}

/// Sets the plan's maps and their strides. Further outputs, such as a box chosen without the Hann
/// window, are ignored.
bool find_maps(const ModelDescription& model, SotPlan& plan) {
  for (const TensorInfo& output : model.outputs) {
    const Shape shape = without_ones(output.type.shape);
    const std::int64_t side = shape.size() == 2 ? shape[0] : 0;
    if (side <= 2 || side > plan.search_window.port.size.width) {
      continue;
    }
    std::vector<int> scores = outputs_shaped(model, {side, side});
    if (scores.size() > 1) {
      std::erase_if(scores, [&](int i) { return !name_holds(model.outputs[i], "score"); });
    }
    const std::vector<int> planar = outputs_shaped(model, {2, side, side});
    const std::vector<int> pairs = planar.empty() ? outputs_shaped(model, {side, side, 2}) : planar;
    if (scores.size() == 1 && pairs.size() == 2) {
      const int size = is_offset_first(model, pairs[0], pairs[1]) ? 1 : 0;
      plan.maps = {scores[0], pairs[size], pairs[1 - size]};
      plan.params.cells = static_cast<int>(side);
      plan.params.cell_stride = planar.empty() ? 2 : 1;
      plan.params.axis_stride = planar.empty() ? 1 : static_cast<int>(side * side);
      return true;
    }
  }
  return false;
}

float stated_factor(const ModelDescription& model, const std::string& key, float usual) {
  const auto entry = model.metadata.find(key);
  if (entry == model.metadata.end()) {
    return usual;
  }
  std::istringstream text(entry->second);
  text.imbue(std::locale::classic());
  float factor = 0;
  if (!(text >> factor) || factor < 1 || factor > 16) {
    throw ModelError("'{}' in its metadata must be a number from 1 to 16, found '{}'", key,
                     entry->second);
  }
  return factor;
}

/// Exports do not record the window factors of training. Most models see the target at the same
/// scale in both windows, but OSTrack-384 searches a little wider.
void settle_factors(const ModelDescription& model, SotPlan& plan) {
  const auto small = static_cast<float>(plan.template_window.port.size.width);
  const auto large = static_cast<float>(plan.search_window.port.size.width);
  sot::Params& params = plan.params;
  params.template_factor = stated_factor(model, "template_factor", 2);
  const float usual = small == 192 && large == 384 ? 5 : params.template_factor * large / small;
  params.search_factor = stated_factor(model, "search_factor", usual);
}

}  // namespace

bool is_follower(const ModelDescription& model, const StageConfig& stage) {
  if (!stage.format.empty()) {
    return stage.format == kFollowFormat;
  }
  const auto stated = model.metadata.find("format");
  return !stage.start.empty() || find_windows(model) ||
         (stated != model.metadata.end() && stated->second == kFollowFormat);
}

SotPlan plan_sot(const ModelDescription& model, const StageConfig& stage) {
  const auto windows = find_windows(model);
  if (!windows) {
    throw ModelError(
        "the format {} expects two square pictures as inputs, a template and a larger search "
        "window, such as 1x3x128x128 and 1x3x256x256, found {}",
        kFollowFormat, list_ports(model.inputs));
  }
  SotPlan plan{.template_window = (*windows)[0], .search_window = (*windows)[1]};
  if (!find_maps(model, plan)) {
    throw ModelError(
        "the format {} expects a score map of 1x1xSxS, and a size and an offset map of 1x2xSxS, "
        "found {}",
        kFollowFormat, list_ports(model.outputs));
  }
  const ImagePort& port = plan.search_window.port;
  if (is_float(port.type.element) != is_float(plan.template_window.port.type.element)) {
    throw ModelError("the format {} expects its two pictures both as floats or both as uint8",
                     kFollowFormat);
  }
  if (stage.preprocess.fit || stage.preprocess.size) {
    throw ConfigError("the format {} cuts its own windows, so preprocess takes no fit or size",
                      kFollowFormat);
  }
  settle_factors(model, plan);
  plan.preprocessing = preprocessing_for(kImageNet, port, stage.preprocess);
  plan.params.min_score = stage.score;
  return plan;
}

void check_start_box(const Box& box, Size picture) {
  const sot::FrameShape frame{static_cast<float>(picture.width), static_cast<float>(picture.height),
                              1};
  if (!std::isfinite(box.x1 + box.y1 + box.x2 + box.y2) ||
      is_empty(clipped(to_span_box(box), frame))) {
    throw ConfigError(
        "cannot follow the box {},{},{},{}: it must be x1,y1,x2,y2 with x1 < x2 and y1 < y2, and "
        "lie at least partly in the frame of {}x{}",
        box.x1, box.y1, box.x2, box.y2, picture.width, picture.height);
  }
}

sot::FrameShape frame_shape(const Picture& picture) {
  const Size size = picture.upright_size();
  const bool on_its_side = picture.orientation >= Orientation::kTranspose;
  return {static_cast<float>(size.width), static_cast<float>(size.height),
          static_cast<float>(on_its_side ? 1 / picture.pixel_aspect : picture.pixel_aspect)};
}

sot::SpanBox to_span_box(const Box& box) { return {{box.x1, box.x2}, {box.y1, box.y2}}; }

Box to_box(const sot::SpanBox& rectangle) {
  return {rectangle.x.from, rectangle.y.from, rectangle.x.to, rectangle.y.to};
}

Region window_region(const Picture& picture, const sot::SpanBox& window, Size input) {
  const double step_x = static_cast<double>(window.x.length()) / input.width;
  const double step_y = static_cast<double>(window.y.length()) / input.height;
  return {.picture = picture,
          .to_upright = {{{step_x, 0, window.x.from}, {0, step_y, window.y.from}, {0, 0, 1}}},
          .shown = {0, 0, input.width, input.height}};
}

}  // namespace framejet
