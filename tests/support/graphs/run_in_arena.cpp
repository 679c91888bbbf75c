#include "support/graphs/run_in_arena.hpp"

#include <algorithm>

namespace framejet::test {
namespace {

class HostArena {
 public:
  HostArena(const Plan& plan, int items)
      : plan_(plan), items_(items), bytes_(plan.arena_bytes * items, std::byte{0xff}) {
    for (const Port& input : plan.graph.inputs) {
      std::fill_n(address(input.value, 0),
                  plan.buffers[plan.placements[input.value].buffer].bytes * items, std::byte{0});
    }
  }

  Tensor read(ValueId value, int item) {
    if (const Tensor* constant = plan_.graph.constant(value)) {
      return *constant;
    }
    return gather(plan_.placements[value].layout, address(value, item))
        .cast(plan_.graph.type(value).element);
  }

  void write(ValueId value, int item, const Tensor& tensor) {
    scatter(tensor, plan_.placements[value].layout, address(value, item));
  }

  void run(const Step& step, int item) {
    const Node& node = plan_.graph.nodes[step.node];
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) {
      inputs.push_back(read(input, item));
    }
    const std::vector<Tensor> outputs = evaluate_step(plan_, step, std::move(inputs));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      write(node.outputs[i], item, outputs[i]);
    }
  }

 private:
  std::byte* address(ValueId value, int item) {
    const Layout& layout = plan_.placements[value].layout;
    return bytes_.data() + plan_.offset_bytes(value, items_) +
           item * layout.item_stride * size_bytes(layout.element);
  }

  const Plan& plan_;
  int items_;
  std::vector<std::byte> bytes_;
};

int next_step(const Plan& plan, const std::vector<bool>& done, StepOrder order) {
  const int count = static_cast<int>(done.size());
  for (int i = 0;; ++i) {
    const int step = order == StepOrder::kListed ? i : count - 1 - i;
    if (!done[step] &&
        std::ranges::all_of(plan.steps[step].after, [&](int s) { return done[s]; })) {
      return step;
    }
  }
}

}  // namespace

std::vector<std::vector<Tensor>> run_in_arena(const Plan& plan,
                                              std::span<const std::vector<Tensor>> items,
                                              StepOrder order) {
  const Graph& graph = plan.graph;
  const int count = static_cast<int>(items.size());
  HostArena arena(plan, count);
  for (int item = 0; item < count; ++item) {
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      arena.write(graph.inputs[i].value, item, items[item][i]);
    }
  }

  std::vector<bool> done(plan.steps.size());
  for (std::size_t left = done.size(); left > 0; --left) {
    const int step = next_step(plan, done, order);
    for (int item = 0; item < count; ++item) {
      arena.run(plan.steps[step], item);
    }
    done[step] = true;
  }

  std::vector<std::vector<Tensor>> results(count);
  for (int item = 0; item < count; ++item) {
    for (const Port& output : graph.outputs) {
      results[item].push_back(arena.read(output.value, item));
    }
  }
  return results;
}

}  // namespace framejet::test
