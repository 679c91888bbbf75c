#include <algorithm>

#include "inference/cuda_runner.hpp"
#include "inference/follower.hpp"
#include "inference/overflow_retry.hpp"
#include "tasks/sot/gpu_following.hpp"

namespace framejet {
namespace {

struct CudaSotState final : StartableState {
  cuda::DeviceBuffer memory;
  Layout template_layout;
  bool is_in_flight = false;  ///< It stays set if its batch overflows.
};

class CudaSotModel final : public StageModel {
 public:
  CudaSotModel(const ModelPlacement& placement, Graph graph, const SotPlan& plan,
               const CudaOptions& options)
      : gpu_(placement.gpu),
        color_(plan.preprocessing.color),
        runner_(placement, std::move(graph), options),
        template_layout_(input_of(plan.template_window).layout),
        following_(gpu_, plan, input_of(plan.template_window), input_of(plan.search_window),
                   max_batch()) {
    for (Slot& slot : slots_) {
      slot = {{gpu_, max_batch() * sizeof(sot::Command)},
              {gpu_, max_batch() * sizeof(sot::Result)}};
    }
    const auto map = [&](int index) {
      return reinterpret_cast<const float*>(runner_.engine().outputs()[index].data);
    };
    runner_.capture(
        [&](cuda::Stream& stream, int slot, int batch) {
          following_.enqueue_windows(stream, commands(slot), batch);
        },
        [&](cuda::Stream& stream, int slot, int batch) {
          following_.enqueue_updates(stream, {map(0), map(1), map(2)}, batch, results(slot));
        });
  }

  BatchResult infer(int slot, std::span<const InferenceRequest> requests) override {
    check_requests(requests);
    for (const InferenceRequest& request : requests) {
      convert_template(target_of(request));
    }
    for (int item = 0; item < max_batch(); ++item) {
      commands(slot)[item] =
          item < std::ssize(requests) ? command_for(requests[item]) : sot::Command{};
    }
    set_in_flight(requests, true);
    BatchResult batch = runner_.run(slot, requests);
    set_in_flight(requests, false);
    const std::span<const sot::Result> found(results(slot), requests.size());
    std::ranges::transform(found, std::back_inserter(batch.results), to_result);
    batch.bytes_to_host += static_cast<std::int64_t>(found.size_bytes());
    return batch;
  }

  int slots() const override { return CudaRunner::kSlots; }
  int max_batch() const override { return runner_.max_batch(); }

  std::unique_ptr<SotState> make_target() override {
    auto target = std::make_unique<CudaSotState>();
    target->memory = {gpu_, following_.bytes_per_target()};
    target->template_layout = template_layout_;
    return target;
  }

 private:
  struct Slot {
    cuda::PinnedBuffer commands;
    cuda::PinnedBuffer results;
  };

  static CudaSotState& target_of(const InferenceRequest& request) {
    return static_cast<CudaSotState&>(*request.target);
  }

  static void set_in_flight(std::span<const InferenceRequest> requests, bool is_in_flight) {
    for (const InferenceRequest& request : requests) {
      target_of(request).is_in_flight = is_in_flight;
    }
  }

  /// For a target from before an overflow, if that has widened the network's input.
  void convert_template(CudaSotState& target) const {
    if (target.template_layout == template_layout_) {
      return;
    }
    constexpr std::size_t kStateBytes = sizeof(sot::DeviceState);
    cuda::Stream stream(gpu_);
    std::vector<std::byte> before(target.memory.size());
    stream.copy(before.data(), target.memory.data(), before.size());
    stream.synchronize();
    std::vector<std::byte> after(following_.bytes_per_target());
    std::copy_n(before.begin(), kStateBytes, after.begin());
    scatter(gather(target.template_layout, before.data() + kStateBytes), template_layout_,
            after.data() + kStateBytes);
    target.memory = {gpu_, after.size()};
    target.template_layout = template_layout_;
    stream.copy(target.memory.data(), after.data(), after.size());
    stream.synchronize();
  }

  GpuFollowing::Input input_of(const SotPlan::Window& window) const {
    const Binding& binding = runner_.engine().inputs()[window.input];
    return {binding.layout, binding.data};
  }

  sot::Command* commands(int slot) const {
    return reinterpret_cast<sot::Command*>(slots_[slot].commands.data());
  }

  sot::Result* results(int slot) const {
    return reinterpret_cast<sot::Result*>(slots_[slot].results.data());
  }

  sot::Command command_for(const InferenceRequest& request) const {
    const Picture& picture = request.region.picture;
    const Region upright{picture, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
    const CudaSotState& target = target_of(request);
    return {.picture = make_sampling_job(upright, color_),
            .frame = frame_shape(picture),
            .memory = reinterpret_cast<sot::DeviceState*>(target.memory.data()),
            .starts = request.start.has_value(),
            .repeats = target.is_in_flight,
            .start = to_span_box(request.start.value_or(Box{}))};
  }

  std::shared_ptr<cuda::Gpu> gpu_;
  ColorOrder color_;
  CudaRunner runner_;
  Layout template_layout_;
  GpuFollowing following_;
  std::array<Slot, CudaRunner::kSlots> slots_;
};

}  // namespace

std::unique_ptr<StageModel> make_cuda_follower(const ModelPlacement& placement, Graph graph,
                                               const SotPlan& plan, const CudaOptions& options) {
  return with_overflow_retry(placement, keep_only_maps(std::move(graph), plan), options,
                             [placement, plan](Graph network, const CudaOptions& chosen) {
                               return std::make_unique<CudaSotModel>(placement, std::move(network),
                                                                     plan, chosen);
                             });
}

}  // namespace framejet
