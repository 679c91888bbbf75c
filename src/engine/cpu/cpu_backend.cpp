#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "base/parallel.hpp"
#include "compiler/onnx/export.hpp"
#include "engine/backend.hpp"
#include "engine/cpu/cpu_integers.hpp"
#include "engine/cpu/openvino.hpp"

namespace framejet {
namespace {

namespace ov = openvino;

/// One core per OpenVINO stream is fastest, but each stream also holds activations and a frame.
constexpr int kMaxCpuStreams = 16;

bool is_read(const Graph& graph, ValueId value) {
  return std::ranges::any_of(
      graph.nodes, [&](const Node& node) { return std::ranges::count(node.inputs, value) > 0; });
}

/// Drops unused inputs, and outputs that are constants, inputs or duplicates.
Graph computed_part(Graph graph) {
  std::vector<Port> outputs;
  for (const Port& output : graph.outputs) {
    if (graph.constant(output.value) == nullptr &&
        std::ranges::count(graph.inputs, output.value, &Port::value) == 0 &&
        std::ranges::count(outputs, output.value, &Port::value) == 0) {
      outputs.push_back(output);
    }
  }
  graph.outputs = std::move(outputs);
  remove_dead_nodes(graph);
  std::erase_if(graph.inputs, [&](const Port& input) { return !is_read(graph, input.value); });
  return graph;
}

bool adds_products_in_16_bits() {
#ifdef __x86_64__
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  const bool has_avx_vnni = __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & bit_AVXVNNI) != 0;
  return !has_avx_vnni && !__builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

onnx::QuantFormat quant_format_for(std::optional<Precision> precision) {
  using enum onnx::QuantFormat;
  if (precision != Precision::kInt8) {
    return kFloatArithmetic;
  }
  return adds_products_in_16_bits() ? kUnsignedQdqWithoutVnni : kUnsignedQdq;
}

ov::Owned<ov::CompiledModel> compile_for_cpu(const onnx::File& file, CpuGoal goal, int streams) {
  const std::string bytes = onnx::serialize(file);
  const auto model = ov::make<ov::Model>("read the model", ov::api().read_model, ov::core(),
                                         bytes.data(), bytes.size(), nullptr);
  ov::CompiledModel* compiled = nullptr;
  const auto compile = [&](auto... properties) {
    return ov::api().compile(ov::core(), model.get(), "CPU", sizeof...(properties), &compiled,
                             properties...);
  };
  // By default OpenVINO picks bf16 on some CPUs, ignores a container's CPU quota, and pins threads
  // to cores that video decoders use. Its "snippets" get attention over constant values wrong.
  ov::check(compile("INFERENCE_PRECISION_HINT", "f32",                                         //
                    "INFERENCE_NUM_THREADS", std::to_string(usable_cores()).c_str(),           //
                    "ENABLE_CPU_PINNING", "NO",                                                //
                    "SNIPPETS_MODE", "DISABLE",                                                //
                    "PERFORMANCE_HINT", goal == CpuGoal::kLatency ? "LATENCY" : "THROUGHPUT",  //
                    "NUM_STREAMS", std::to_string(streams).c_str()),
            "compile the model");
  return ov::Owned<ov::CompiledModel>(compiled);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Graph& graph, const Graph& computed, CpuGoal goal,
             onnx::QuantFormat quant_format)
      : graph_(graph),
        streams_(goal == CpuGoal::kLatency ? 1 : std::min(usable_cores(), kMaxCpuStreams)) {
    const onnx::File file = onnx::export_graph(computed, quant_format);
    compiled_ = compile_for_cpu(file, goal, streams_);
    ov::Owned<ov::Request> request = take_request();
    inputs_ = bind_ports(*request, computed.inputs, file.inputs);
    outputs_ = bind_ports(*request, computed.outputs, file.outputs);
    idle_.push_back(std::move(request));

    // OpenVINO has its own copy of the weights.
    graph_.nodes.clear();
    remove_dead_nodes(graph_);
  }

  std::vector<Item> run(std::span<const Item> items) override {
    std::vector<Item> results(items.size());
    std::deque<Call> running;
    const auto finish_oldest = [&] {
      results[running.front().index] = finish(running.front());
      running.pop_front();
    };
    for (std::size_t index = 0; index < items.size(); ++index) {
      running.push_back(start(index, items[index]));
      if (std::ssize(running) > streams_) {
        finish_oldest();
      }
    }
    while (!running.empty()) {
      finish_oldest();
    }
    return results;
  }

  int concurrency() const override { return streams_; }

 private:
  struct BoundPort {
    ValueId value = 0;
    std::string name;
    ov::ElementType element = 0;
  };

  struct Call {
    std::size_t index = 0;
    std::map<ValueId, Tensor> tensors;
    ov::Owned<ov::Request> request;  ///< Destroyed first, which waits until `tensors` are idle.
  };

  static std::vector<BoundPort> bind_ports(const ov::Request& request, std::span<const Port> ports,
                                           std::span<const onnx::FilePort> written) {
    std::vector<BoundPort> bound;
    for (std::size_t i = 0; i < ports.size(); ++i) {
      BoundPort& port = bound.emplace_back(BoundPort{ports[i].value, written[i].name});
      const auto tensor =
          ov::make<ov::Tensor>("find a port", ov::api().get_tensor, &request, port.name.c_str());
      ov::check(ov::api().get_element_type(tensor.get(), &port.element), "find a port's type");
    }
    return bound;
  }

  /// Binds the tensor's memory to the request, without a copy.
  static void attach(ov::Request& request, const BoundPort& port, Tensor& tensor) {
    const ov::Dimensions dimensions{std::ssize(tensor.shape()), tensor.shape().data()};
    const auto view = ov::make<ov::Tensor>("take a tensor", ov::api().wrap_memory, port.element,
                                           dimensions, tensor.bytes().data());
    ov::check(ov::api().set_tensor(&request, port.name.c_str(), view.get()), "take a tensor");
  }

  ov::Owned<ov::Request> take_request() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      return ov::make<ov::Request>("prepare a run", ov::api().create_request, compiled_.get());
    }
    ov::Owned<ov::Request> request = std::move(idle_.back());
    idle_.pop_back();
    return request;
  }

  Call start(std::size_t index, const Item& item) {
    const Item inputs = conform_inputs(graph_, item);
    Call call{index, {}, take_request()};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      call.tensors[graph_.inputs[i].value] = inputs[i];
    }
    for (const BoundPort& port : inputs_) {
      attach(*call.request, port, call.tensors[port.value]);
    }
    for (const BoundPort& port : outputs_) {
      attach(*call.request, port, call.tensors[port.value] = Tensor(graph_.type(port.value)));
    }
    ov::check(ov::api().start(call.request.get()), "run the model");
    return call;
  }

  Item finish(Call& call) {
    ov::check(ov::api().wait(call.request.get()), "run the model");
    Item outputs;
    for (const Port& output : graph_.outputs) {
      const Tensor* constant = graph_.constant(output.value);
      outputs.push_back(constant != nullptr
                            ? Tensor::from_bytes(constant->type(), constant->bytes())
                            : call.tensors[output.value]);
    }
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(call.request));
    return outputs;
  }

  Graph graph_;
  int streams_;
  ov::Owned<ov::CompiledModel> compiled_;
  std::vector<BoundPort> inputs_;
  std::vector<BoundPort> outputs_;
  std::mutex mutex_;
  std::vector<ov::Owned<ov::Request>> idle_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Graph& graph, CpuGoal goal,
                                          std::optional<Precision> precision) {
  ov::api();
  if (!std::ranges::all_of(graph.nodes, onnx::can_export, &Node::op)) {
    return make_partitioned_backend(
        graph, [](const Node& node) { return onnx::can_export(node.op); },
        [&](const Graph& part) { return make_cpu_backend(part, goal, precision); });
  }
  return make_exact_integer_backend(graph, [=](const Graph& part) -> std::unique_ptr<Backend> {
    const Graph computed = computed_part(part);
    if (computed.nodes.empty()) {
      return make_reference_backend(part);
    }
    return std::make_unique<CpuBackend>(part, computed, goal, quant_format_for(precision));
  });
}

}  // namespace framejet
