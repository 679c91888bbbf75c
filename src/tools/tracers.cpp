#include "tools/compare_layers.hpp"

namespace framejet {
namespace {

class CudaTracer final : public Tracer {
 public:
  CudaTracer(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, const CudaOptions& options,
             const Plan& plan)
      : plan_(plan), engine_(gpu, std::move(graph), options), stream_(gpu) {}

  void start(const Item& inputs) override {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Binding& input = engine_.inputs()[i];
      std::vector<std::byte> bytes(input.layout.item_stride * size_bytes(input.layout.element));
      scatter(inputs[i], input.layout, bytes.data());
      stream_.copy(input.data, bytes.data(), bytes.size());
      stream_.synchronize();
    }
  }

  Item run_step(int step, const Item&) override {
    engine_.enqueue_step(stream_, step);
    Item results;
    for (const ValueId output : plan_.graph.nodes[plan_.steps[step].node].outputs) {
      const Placement& place = plan_.placements[output];
      const std::int64_t skipped = place.offset * size_bytes(place.layout.element);
      std::vector<std::byte> rest(plan_.buffers[place.buffer].bytes - skipped);
      stream_.copy(rest.data(),
                   engine_.arena() + plan_.offset_bytes(output, engine_.batches().back()),
                   rest.size());
      stream_.synchronize();
      results.push_back(gather(place.layout, rest.data()).cast(plan_.graph.type(output).element));
    }
    return results;
  }

 private:
  const Plan& plan_;
  CudaEngine engine_;
  cuda::Stream stream_;
};

/// OpenVINO runs the whole network at once, with the result of every step as an output.
class CpuTracer final : public Tracer {
 public:
  explicit CpuTracer(const Plan& plan) : plan_(plan) {
    Graph graph = plan.graph;
    graph.outputs.clear();
    for (const Step& step : plan.steps) {
      for (const ValueId output : graph.nodes[step.node].outputs) {
        graph.add_output("", output);
      }
    }
    backend_ = make_cpu_backend(graph, CpuGoal::kLatency);
  }

  void start(const Item& inputs) override {
    results_ = backend_->run({&inputs, 1})[0];
    next_ = 0;
  }

  Item run_step(int step, const Item&) override {
    Item results(plan_.graph.nodes[plan_.steps[step].node].outputs.size());
    for (Tensor& result : results) {
      result = std::move(results_[next_++]);
    }
    return results;
  }

 private:
  const Plan& plan_;
  std::unique_ptr<Backend> backend_;
  Item results_;
  std::size_t next_ = 0;
};

class SimulatingTracer final : public Tracer {
 public:
  explicit SimulatingTracer(const Plan& plan) : plan_(plan) {}

  void start(const Item&) override {}

  Item run_step(int step, const Item& operands) override {
    const Node& node = plan_.graph.nodes[plan_.steps[step].node];
    Item results = evaluate_step(plan_, plan_.steps[step], operands);
    for (std::size_t i = 0; i < results.size(); ++i) {
      // What is stored as steps lies on their grid already.
      if (const Layout& stored = plan_.placements[node.outputs[i]].layout; stored.scale == 0) {
        results[i] = results[i].cast(stored.element).cast(results[i].element());
      }
    }
    return results;
  }

 private:
  const Plan& plan_;
};

}  // namespace

std::unique_ptr<Tracer> make_cuda_tracer(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                         const CudaOptions& options, const Plan& plan) {
  return std::make_unique<CudaTracer>(gpu, std::move(graph), options, plan);
}

std::unique_ptr<Tracer> make_cpu_tracer(const Plan& plan) {
  return std::make_unique<CpuTracer>(plan);
}

std::unique_ptr<Tracer> make_simulating_tracer(const Plan& plan) {
  return std::make_unique<SimulatingTracer>(plan);
}

}  // namespace framejet
