#include <algorithm>

#include "inference/cuda_runner.hpp"
#include "inference/follower.hpp"
#include "vision/gpu_following.hpp"

namespace framejet {
namespace {

struct CudaTarget final : FollowedTarget {
  cuda::DeviceBuffer memory;
};

class CudaFollower final : public StageModel {
 public:
  CudaFollower(const ModelPlacement& placement, Graph graph, const FollowPlan& plan,
               const CudaOptions& options)
      : gpu_(placement.gpu),
        color_(plan.preprocessing.color),
        runner_(placement, with_maps_alone(std::move(graph), plan), options),
        following_(gpu_, plan, input_of(plan.template_window), input_of(plan.search_window),
                   max_batch()) {
    for (Slot& slot : slots_) {
      slot = {{gpu_, max_batch() * sizeof(following::Order)},
              {gpu_, max_batch() * sizeof(following::Verdict)}};
    }
    const auto map = [&](int index) {
      return reinterpret_cast<const float*>(runner_.engine().outputs()[index].data);
    };
    runner_.record(
        [&](cuda::Stream& stream, int slot, int batch) {
          following_.enqueue_windows(stream, orders(slot), batch);
        },
        [&](cuda::Stream& stream, int slot, int batch) {
          following_.enqueue_updates(stream, {map(0), map(1), map(2)}, batch, verdicts(slot));
        });
  }

  AnsweredBatch answer(int slot, std::span<const Question> questions) override {
    admit_questions(questions);
    for (int item = 0; item < max_batch(); ++item) {
      orders(slot)[item] =
          item < std::ssize(questions) ? order_for(questions[item]) : following::Order{};
    }
    AnsweredBatch batch = runner_.run(slot, questions);
    const std::span<const following::Verdict> found(verdicts(slot), questions.size());
    std::ranges::transform(found, std::back_inserter(batch.answers), to_answer);
    batch.bytes_to_host += static_cast<std::int64_t>(found.size_bytes());
    return batch;
  }

  int slots() const override { return CudaRunner::kSlots; }
  int max_batch() const override { return runner_.max_batch(); }

  std::unique_ptr<TargetMemory> make_target() override {
    auto target = std::make_unique<CudaTarget>();
    target->memory = {gpu_, following_.bytes_per_target()};
    return target;
  }

 private:
  struct Slot {
    cuda::PinnedBuffer orders;
    cuda::PinnedBuffer verdicts;
  };

  GpuFollowing::Input input_of(const FollowPlan::Window& window) const {
    const Binding& binding = runner_.engine().inputs()[window.input];
    return {binding.layout, binding.data};
  }

  following::Order* orders(int slot) const {
    return reinterpret_cast<following::Order*>(slots_[slot].orders.data());
  }

  following::Verdict* verdicts(int slot) const {
    return reinterpret_cast<following::Verdict*>(slots_[slot].verdicts.data());
  }

  following::Order order_for(const Question& question) const {
    const Picture& picture = question.region.picture;
    const Region upright{picture, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
    std::byte* memory = static_cast<CudaTarget*>(question.target)->memory.data();
    return {.picture = make_sampling_job(upright, color_),
            .scene = scene_of(picture),
            .memory = reinterpret_cast<following::Memory*>(memory),
            .starts = question.start.has_value(),
            .start = to_rectangle(question.start.value_or(Box{}))};
  }

  std::shared_ptr<cuda::Gpu> gpu_;
  ColorOrder color_;
  CudaRunner runner_;
  GpuFollowing following_;
  std::array<Slot, CudaRunner::kSlots> slots_;
};

}  // namespace

std::unique_ptr<StageModel> make_cuda_follower(const ModelPlacement& placement, Graph graph,
                                               const FollowPlan& plan, const CudaOptions& options) {
  return std::make_unique<CudaFollower>(placement, std::move(graph), plan, options);
}

}  // namespace framejet
