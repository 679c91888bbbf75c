#include "base/timing/stopwatch.hpp"
#include "engine/cpu/host_backend.hpp"
#include "inference/follower.hpp"

namespace framejet {
namespace {

struct CpuSotState final : StartableState {
  sot::Target state{};
  Item inputs;  ///< Its template, and room for its search window.
};

class CpuSotModel final : public StageModel {
 public:
  CpuSotModel(std::unique_ptr<Backend> backend, SotPlan plan)
      : backend_(std::move(backend)), plan_(std::move(plan)) {}

  BatchResult infer(int /*slot*/, std::span<const InferenceRequest> requests) override {
    check_requests(requests);
    BatchResult batch;
    batch.results.reserve(requests.size());
    for (const InferenceRequest& request : requests) {
      auto& target = static_cast<CpuSotState&>(*request.target);
      const Picture& picture = request.region.picture;
      batch.results.push_back(to_result(request.start
                                            ? start(target, picture, *request.start, batch)
                                            : search(target, picture, batch)));
    }
    return batch;
  }

  int slots() const override { return backend_->concurrency(); }
  int max_batch() const override { return 1; }

  std::unique_ptr<SotState> make_target() override {
    auto target = std::make_unique<CpuSotState>();
    target->inputs.resize(2);
    for (const SotPlan::Window& window : {plan_.template_window, plan_.search_window}) {
      const TensorType& declared = window.port.type;
      const DataType element = is_float(declared.element) ? DataType::kFloat32 : declared.element;
      target->inputs[window.input] = Tensor({element, declared.shape});
    }
    return target;
  }

 private:
  /// Returns how long it took.
  double cut(const Picture& picture, const sot::SpanBox& part, const SotPlan::Window& window,
             CpuSotState& target) const {
    const Stopwatch stopwatch;
    sample(window_region(picture, part, window.port.size), window.port, plan_.preprocessing,
           target.inputs[window.input]);
    return stopwatch.seconds();
  }

  sot::Result start(CpuSotState& target, const Picture& picture, const Box& box,
                    BatchResult& times) const {
    target.state = start_at(to_span_box(box), frame_shape(picture));
    times.sample_seconds +=
        cut(picture, template_window(plan_.params, target.state), plan_.template_window, target);
    return as_started(target.state);
  }

  sot::Result search(CpuSotState& target, const Picture& picture, BatchResult& times) const {
    const sot::Params& params = plan_.params;
    target.state = moved_to(target.state, frame_shape(picture));
    times.sample_seconds +=
        cut(picture, search_window(params, target.state), plan_.search_window, target);

    const Stopwatch inference;
    const std::vector<Item> outputs = backend_->run({&target.inputs, 1});
    times.infer_seconds += inference.seconds();

    const Stopwatch decoding;
    const auto map = [&](int index) { return outputs[0][index].values<float>().data(); };
    const sot::Maps maps{map(0), map(1), map(2)};
    const int cell = highest(params, target.state, maps, 0, 1).cell;
    const sot::Result result = update(params, maps, cell, target.state);
    times.postprocess_seconds += decoding.seconds();
    return result;
  }

  std::unique_ptr<Backend> backend_;
  SotPlan plan_;
};

}  // namespace

std::unique_ptr<StageModel> make_cpu_sot_model(Graph graph, const SotPlan& plan,
                                               const EngineOptions& options) {
  graph = keep_only_maps(std::move(graph), plan);
  // A target's frames cannot run side by side, so each gets all the cores.
  std::unique_ptr<Backend> backend =
      make_host_backend(options.device, std::move(graph), CpuGoal::kLatency, options.precision);
  return std::make_unique<CpuSotModel>(std::move(backend), plan);
}

}  // namespace framejet
