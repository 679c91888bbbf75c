#include "base/timing/stopwatch.hpp"
#include "engine/cpu/host_backend.hpp"
#include "tasks/sot/sot_model.hpp"

namespace framejet {
namespace {

struct CpuSotState final : StartableState {
  sot::Target state{};
  Item inputs;  ///< The template, and room for the search window.
};

Region window_region(const Picture& picture, const sot::SpanBox& window, Size input) {
  const double scale_x = static_cast<double>(window.x.length()) / input.width;
  const double scale_y = static_cast<double>(window.y.length()) / input.height;
  return {.picture = picture,
          .to_upright = {{{scale_x, 0, window.x.from}, {0, scale_y, window.y.from}, {0, 0, 1}}},
          .shown = {0, 0, input.width, input.height}};
}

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
      target->inputs[window.input] = make_host_input(window.port);
    }
    return target;
  }

 private:
  /// Returns the seconds that it took.
  double sample_window(const Picture& picture, const sot::SpanBox& part,
                       const SotPlan::Window& window, CpuSotState& target) const {
    const Stopwatch stopwatch;
    sample(window_region(picture, part, window.port.size), window.port, plan_.preprocessing,
           target.inputs[window.input]);
    return stopwatch.seconds();
  }

  sot::Result start(CpuSotState& target, const Picture& picture, const Box& box,
                    BatchResult& times) const {
    target.state = start_at(to_span_box(box), frame_shape(picture));
    times.sample_seconds += sample_window(picture, template_window(plan_.params, target.state),
                                          plan_.template_window, target);
    return as_started(target.state);
  }

  sot::Result search(CpuSotState& target, const Picture& picture, BatchResult& times) const {
    const sot::Params& params = plan_.params;
    target.state = moved_to(target.state, frame_shape(picture));
    times.sample_seconds +=
        sample_window(picture, search_window(params, target.state), plan_.search_window, target);

    const Stopwatch inference;
    const std::vector<Item> outputs = backend_->run({&target.inputs, 1});
    times.infer_seconds += inference.seconds();

    const Stopwatch postprocessing;
    const auto map = [&](int index) { return outputs[0][index].values<float>().data(); };
    const sot::Maps maps{map(0), map(1), map(2)};
    const int cell = highest(params, target.state, maps, 0, 1).cell;
    const sot::Result result = update(params, maps, cell, target.state);
    times.postprocess_seconds += postprocessing.seconds();
    return result;
  }

  std::unique_ptr<Backend> backend_;
  SotPlan plan_;
};

}  // namespace

std::unique_ptr<StageModel> make_cpu_sot_model(Graph graph, const SotPlan& plan,
                                               const EngineOptions& options) {
  // A target's frames depend on each other, so each one gets all the cores.
  std::unique_ptr<Backend> backend =
      make_host_backend(options.device, std::move(graph), CpuGoal::kLatency, options.precision);
  return std::make_unique<CpuSotModel>(std::move(backend), plan);
}

}  // namespace framejet
