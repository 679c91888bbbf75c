#include <algorithm>

#include "cuda/machine_code.hpp"
#include "inference/cuda_runner.hpp"
#include "preprocess/gpu_sampler.hpp"
#include "tasks/sot/commands.cuh"
#include "tasks/sot/sot_model.hpp"

namespace framejet {

std::span<const cuda::Header> tasks_device_headers();
namespace {

struct CudaSotState final : StartableState {
  cuda::DeviceBuffer memory;
  Layout template_layout;
  bool is_in_flight = false;  ///< Remains set if the batch overflows FP16.
};

/// Targets live in device memory, and kernels place the windows and move the boxes, so a frame is
/// one CUDA graph launch.
class CudaSotModel final : public StageModel {
 public:
  CudaSotModel(const ModelPlacement& placement, Graph graph, const SotPlan& plan,
               const CudaOptions& options)
      : gpu_(placement.gpu),
        color_(plan.preprocessing.color),
        runner_(placement, std::move(graph), options),
        params_(plan.params),
        template_(make_window(plan.template_window, plan.preprocessing)),
        search_(make_window(plan.search_window, plan.preprocessing)),
        template_layout_(runner_.engine().inputs()[plan.template_window.input].layout),
        template_bytes_(
            static_cast<int>(template_layout_.item_stride * size_bytes(template_layout_.element))),
        commands_(gpu_, max_batch() * sizeof(sot::Command)) {
    const std::string code = machine_code(sot_kernels(), *gpu_);
    place_windows_ = {gpu_, code, "place_windows"};
    exchange_templates_ = {gpu_, code, "exchange_templates"};
    update_targets_ = {gpu_, code, "update_targets"};
    for (Slot& slot : slots_) {
      slot = {{gpu_, max_batch() * sizeof(sot::Command)},
              {gpu_, max_batch() * sizeof(sot::Result)}};
    }
    runner_.capture(std::bind_front(&CudaSotModel::enqueue_windows, this),
                    std::bind_front(&CudaSotModel::enqueue_updates, this));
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
    target->memory = {gpu_, bytes_per_target()};
    target->template_layout = template_layout_;
    return target;
  }

 private:
  struct Slot {
    cuda::PinnedBuffer commands;
    cuda::PinnedBuffer results;
  };

  struct Window {
    GpuSampler sampler;
    int side = 0;
    std::byte* input = nullptr;
  };

  Window make_window(const SotPlan::Window& window, const Preprocessing& preprocessing) const {
    const Binding& input = runner_.engine().inputs()[window.input];
    return {{gpu_, window.port, input.layout, preprocessing, max_batch()},
            window.port.size.width,
            input.data};
  }

  /// Every item runs the same kernels, so one CUDA graph serves starting and running targets. The
  /// window that an item does not need is all padding, which reads no pixels.
  void enqueue_windows(cuda::Stream& stream, int slot, int batch) const {
    constexpr unsigned kCopyThreads = 256;
    constexpr std::int64_t kBytesPerBlock = std::int64_t{16} * kCopyThreads;
    const auto items = static_cast<unsigned>(batch);
    place_windows_.launch(stream, {.blocks = {items, 1, 1}}, params_, commands(slot),
                          commands_.data(), template_.sampler.jobs(), template_.side,
                          search_.sampler.jobs(), search_.side);
    template_.sampler.enqueue(stream, batch, template_.input);
    const auto blocks = static_cast<unsigned>(divide_up(template_bytes_, kBytesPerBlock));
    exchange_templates_.launch(stream,
                               {.blocks = {items, blocks, 1}, .threads = {kCopyThreads, 1, 1}},
                               commands_.data(), template_.input, template_bytes_);
    search_.sampler.enqueue(stream, batch, search_.input);
  }

  void enqueue_updates(cuda::Stream& stream, int slot, int batch) const {
    const auto map = [&](int index) {
      return reinterpret_cast<const float*>(runner_.engine().outputs()[index].data);
    };
    update_targets_.launch(
        stream, {.blocks = {static_cast<unsigned>(batch), 1, 1}, .threads = {32, 1, 1}}, params_,
        commands_.data(), sot::Maps{map(0), map(1), map(2)}, results(slot));
  }

  std::size_t bytes_per_target() const { return sizeof(sot::DeviceState) + template_bytes_; }

  static CudaSotState& target_of(const InferenceRequest& request) {
    return static_cast<CudaSotState&>(*request.target);
  }

  static void set_in_flight(std::span<const InferenceRequest> requests, bool is_in_flight) {
    for (const InferenceRequest& request : requests) {
      target_of(request).is_in_flight = is_in_flight;
    }
  }

  /// Converts a stored template if a rebuild after an FP16 overflow has changed the input's layout.
  void convert_template(CudaSotState& target) const {
    if (target.template_layout == template_layout_) {
      return;
    }
    constexpr std::size_t kStateBytes = sizeof(sot::DeviceState);
    cuda::Stream stream(gpu_);
    std::vector<std::byte> before(target.memory.size());
    stream.copy(before.data(), target.memory.data(), before.size());
    stream.synchronize();
    std::vector<std::byte> after(bytes_per_target());
    std::copy_n(before.begin(), kStateBytes, after.begin());
    scatter(gather(target.template_layout, before.data() + kStateBytes), template_layout_,
            after.data() + kStateBytes);
    target.memory = {gpu_, after.size()};
    target.template_layout = template_layout_;
    stream.copy(target.memory.data(), after.data(), after.size());
    stream.synchronize();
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
  sot::Params params_;
  Window template_;
  Window search_;
  Layout template_layout_;
  int template_bytes_;
  cuda::DeviceBuffer commands_;
  cuda::Kernel place_windows_;
  cuda::Kernel exchange_templates_;
  cuda::Kernel update_targets_;
  std::array<Slot, CudaRunner::kSlots> slots_;
};

}  // namespace

cuda::Source sot_kernels() {
  return {"#include \"tasks/sot/search_kernel.cuh\"\n", tasks_device_headers()};
}

std::unique_ptr<StageModel> make_cuda_sot_model(const ModelPlacement& placement, Graph graph,
                                                const SotPlan& plan, const CudaOptions& options) {
  return with_overflow_retry(placement, std::move(graph), options,
                             [placement, plan](Graph network, const CudaOptions& chosen) {
                               return std::make_unique<CudaSotModel>(placement, std::move(network),
                                                                     plan, chosen);
                             });
}

}  // namespace framejet
