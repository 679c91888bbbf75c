#include <algorithm>
#include <map>
#include <set>

#include "engine/backend.hpp"

namespace framejet {
namespace {

/// The subgraph of the nodes in [first, last), with a port for each value that crosses its border.
Graph subgraph(const Graph& graph, std::size_t first, std::size_t last) {
  Graph part{graph.values, {graph.nodes.begin() + first, graph.nodes.begin() + last}};
  std::set<ValueId> read_later;
  for (std::size_t i = last; i < graph.nodes.size(); ++i) {
    read_later.insert(graph.nodes[i].inputs.begin(), graph.nodes[i].inputs.end());
  }
  for (const Port& output : graph.outputs) {
    read_later.insert(output.value);
  }
  std::set<ValueId> known;
  for (const Node& node : part.nodes) {
    for (const ValueId input : node.inputs) {
      if (graph.constant(input) == nullptr && known.insert(input).second) {
        part.inputs.push_back({node.name, input, graph.type(input).element});
      }
    }
    for (const ValueId output : node.outputs) {
      known.insert(output);
      if (read_later.contains(output)) {
        part.add_output(node.name, output);
      }
    }
  }
  remove_dead_nodes(part);
  return part;
}

class PartitionedBackend final : public Backend {
 public:
  PartitionedBackend(const Graph& graph, const NodeTest& is_taken, const MakeBackend& make_backend)
      : ports_{graph.values, {}, graph.inputs, graph.outputs} {
    remove_dead_nodes(ports_);
    for (std::size_t first = 0, last = 0; first < graph.nodes.size(); first = last) {
      const bool taken = is_taken(graph.nodes[first]);
      while (last < graph.nodes.size() && is_taken(graph.nodes[last]) == taken) {
        ++last;
      }
      const Graph part = subgraph(graph, first, last);
      parts_.push_back(
          {part.inputs, part.outputs, taken ? make_backend(part) : make_reference_backend(part)});
      concurrency_ = std::max(concurrency_, parts_.back().backend->concurrency());
    }
  }

  std::vector<Item> run(std::span<const Item> items) override {
    std::vector<Tensors> known(items.size());
    for (std::size_t i = 0; i < items.size(); ++i) {
      keep(ports_.inputs, conform_inputs(ports_, items[i]), known[i]);
    }
    for (const Part& part : parts_) {
      const std::vector<Item> results = part.backend->run(pick(part.inputs, known));
      for (std::size_t i = 0; i < items.size(); ++i) {
        keep(part.outputs, results[i], known[i]);
      }
    }
    return pick(ports_.outputs, known);
  }

  int concurrency() const override { return concurrency_; }

 private:
  using Tensors = std::map<ValueId, Tensor>;

  struct Part {
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    std::unique_ptr<Backend> backend;
  };

  static void keep(std::span<const Port> ports, const Item& item, Tensors& tensors) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      tensors[ports[i].value] = item[i];
    }
  }

  std::vector<Item> pick(std::span<const Port> ports, std::span<const Tensors> known) const {
    std::vector<Item> items(known.size());
    for (std::size_t i = 0; i < known.size(); ++i) {
      for (const Port& port : ports) {
        const Tensor* constant = ports_.constant(port.value);
        items[i].push_back(constant != nullptr ? *constant : known[i].at(port.value));
      }
    }
    return items;
  }

  Graph ports_;  ///< The graph without its nodes.
  std::vector<Part> parts_;
  int concurrency_ = 1;
};

}  // namespace

std::unique_ptr<Backend> make_partitioned_backend(const Graph& graph, const NodeTest& is_taken,
                                                  const MakeBackend& make_backend) {
  return std::make_unique<PartitionedBackend>(graph, is_taken, make_backend);
}

}  // namespace framejet
