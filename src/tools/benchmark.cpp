#include <algorithm>

#include "base/timing/stopwatch.hpp"
#include "engine/cpu/host_backend.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "framejet/measure.hpp"
#include "power/power_meter.hpp"
#include "tasks/load_model.hpp"
#include "tools/layer_cost.hpp"
#include "tools/model_inputs.hpp"

namespace framejet {
namespace {

/// Repeats `round`, which appends its times: for a quarter of `seconds` as a warm-up, and then for
/// `seconds`.
template <typename Round>
void measure(Benchmark& result, double seconds, const std::set<int>& gpus, Round round) {
  PowerMeter meter(find_sensors(gpus).sensors);
  std::vector<double> times_ms;
  for (const double duration : {seconds / 4, seconds}) {
    times_ms.clear();
    const std::optional<double> joules_before = meter.joules();
    const Stopwatch stopwatch;
    do {
      round(times_ms);
    } while (stopwatch.seconds() < duration);
    // NVML updates its energy counter too seldom for a measurement below one second.
    const std::optional<double> joules = meter.joules();
    if (joules_before && joules > joules_before && duration >= 1) {
      result.mean_watts = (*joules - *joules_before) / stopwatch.seconds();
    }
  }
  std::ranges::sort(times_ms);
  result.median_ms = times_ms[times_ms.size() / 2];
  result.p99_ms = times_ms[times_ms.size() * 99 / 100];
  result.items_per_second = 1000 * result.batch / result.median_ms;
  if (result.mean_watts) {
    result.frames_per_joule = result.items_per_second / *result.mean_watts;
  }
}

void benchmark_on_gpu(Benchmark& result, const std::shared_ptr<cuda::Gpu>& gpu, Model model,
                      double seconds, const Stopwatch& since_start) {
  CudaOptions options = cuda_options(model, result.batch);
  options.batches = {result.batch};
  options.native_ports = true;
  result.precision = options.precision;
  const Plan plan = tuned_plan(gpu, std::move(model.graph), options);
  CudaEngine engine(gpu, plan, options);
  cuda::Stream stream(gpu);
  const cuda::CudaGraph cuda_graph(stream, [&] { engine.enqueue(stream, result.batch); });
  result.build_seconds = since_start.seconds();

  for (const Binding& input : engine.inputs()) {
    upload_input(random_input({input.layout.element, input.layout.shape}), input, result.batch,
                 stream);
  }
  std::vector<cuda::Event> events(21);
  for (cuda::Event& event : events) {
    event = cuda::Event(gpu, cuda::Event::Kind::kTimed);
  }
  measure(result, seconds, {gpu->index()}, [&](std::vector<double>& times_ms) {
    for (const cuda::Event& event : events) {
      cuda_graph.replay(stream);
      stream.record(event);
    }
    for (std::size_t i = 1; i < events.size(); ++i) {
      times_ms.push_back(events[i].ms_since(events[i - 1]));
    }
  });
  const std::vector<double> roofline = roofline_ms(plan, result.batch, stream);
  for (const LayerTime& layer : engine.profile(result.batch)) {
    result.layers.push_back({layer.name, layer.tactic, layer.ms, roofline[result.layers.size()]});
  }
}

void benchmark_on_host(Benchmark& result, const Model& model, double seconds,
                       const Stopwatch& since_start) {
  const Graph& graph = model.graph;
  const bool is_int8 = model.options.precision == Precision::kInt8;
  result.precision = is_int8 ? Precision::kInt8 : Precision::kFp32;
  const std::unique_ptr<Backend> backend =
      make_host_backend(model.options.device, graph, CpuGoal::kLatency, result.precision);
  result.build_seconds = since_start.seconds();

  const std::vector<Item> items(result.batch, random_item(graph));
  measure(result, seconds, /*gpus=*/{}, [&](std::vector<double>& times_ms) {
    const Stopwatch stopwatch;
    backend->run(items);
    times_ms.push_back(1000 * stopwatch.seconds());
  });
}

}  // namespace

Benchmark benchmark(const std::string& model, const EngineOptions& options, double seconds) {
  const Stopwatch since_start;
  Model loaded = open_stage_model({.model = model, .engine = options});
  Benchmark result{.batch = loaded.options.batch.value_or(1)};
  if (const std::shared_ptr<cuda::Gpu> gpu = select_gpu(options.device, {model})) {
    result.device = gpu->info().name;
    benchmark_on_gpu(result, gpu, std::move(loaded), seconds, since_start);
  } else {
    result.device = options.device.kind == Device::Kind::kReference ? "reference" : "cpu";
    benchmark_on_host(result, loaded, seconds, since_start);
  }
  return result;
}

}  // namespace framejet
