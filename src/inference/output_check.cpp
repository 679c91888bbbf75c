#include "inference/output_check.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "framejet/error.hpp"

namespace framejet {
namespace {

/// A quantised probability may be rounded to a little over 1.
constexpr float kMaxProbability = 1.05F;

bool is_under_a_pixel(const Detection& found) {
  return std::max(found.box.width(), found.box.height()) <= 1;
}

bool is_far_outside(const Box& box, Size input) {
  constexpr float kMaxInputsWide = 16;
  const auto is_far = [](float start, float end, int pixels) {
    const auto side = static_cast<float>(pixels);
    return std::abs((start + end - side) / 2) > 1.5F * side || end - start > kMaxInputsWide * side;
  };
  return is_far(box.x1, box.x2, input.width) || is_far(box.y1, box.y2, input.height);
}

class CheckedModel final : public StageModel {
 public:
  CheckedModel(std::unique_ptr<StageModel> model, std::string name, const StagePlan& plan)
      : model_(std::move(model)),
        name_(std::move(name)),
        format_(plan.format),
        input_(plan.port.size) {}

  BatchResult infer(int slot, std::span<const InferenceRequest> requests) override {
    BatchResult batch = model_->infer(slot, requests);
    for (const InferenceResult& result : batch.results) {
      if (!result.objects.empty()) {
        check_objects(result.objects);
      }
    }
    return batch;
  }

  int slots() const override { return model_->slots(); }
  int max_batch() const override { return model_->max_batch(); }

 private:
  void check_objects(std::span<const Detection> objects) {
    if (objects[0].score > kMaxProbability) {
      refuse(fmt::format("a score is {:.3g}, but scores end at 1", objects[0].score));
    }
    // Once boxes have been plausible the format is right, and one odd frame must not end a run.
    if (has_given_boxes_.load(std::memory_order_relaxed)) {
      return;
    }
    if (std::ranges::all_of(objects, is_under_a_pixel)) {
      refuse("every box is smaller than a pixel, as fractions of the picture would be");
    }
    const auto is_far = [&](const Detection& found) { return is_far_outside(found.box, input_); };
    if (2 * std::ranges::count_if(objects, is_far) > std::ssize(objects)) {
      refuse(fmt::format("its boxes lie far outside its input of {} by {} pixels", input_.width,
                         input_.height));
    }
    has_given_boxes_.store(true, std::memory_order_relaxed);
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw ModelError(
        "{}: its outputs cannot be those of the format {}: {}; `framejet infer` shows them, and "
        "the format raw takes your own decoder",
        name_, format_, cause);
  }

  std::unique_ptr<StageModel> model_;
  std::string name_;
  std::string_view format_;
  Size input_;
  std::atomic<bool> has_given_boxes_ = false;
};

}  // namespace

std::unique_ptr<StageModel> with_output_check(std::unique_ptr<StageModel> model, std::string name,
                                              const StagePlan& plan) {
  if (!std::holds_alternative<BoxRules>(plan.decoding)) {
    return model;
  }
  return std::make_unique<CheckedModel>(std::move(model), std::move(name), plan);
}

}  // namespace framejet
