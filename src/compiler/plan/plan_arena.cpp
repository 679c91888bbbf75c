#include <algorithm>

#include "compiler/plan/pairs.hpp"
#include "compiler/plan/plan.hpp"

namespace framejet {
namespace {

constexpr std::int64_t kBufferAlignment = 256;

class StepSet {
 public:
  explicit StepSet(std::size_t steps, bool full = false)
      : words_(steps / 64 + 1, full ? ~std::uint64_t{0} : 0) {}

  void insert(int step) { words_[step / 64] |= std::uint64_t{1} << (step % 64); }
  bool contains(int step) const { return (words_[step / 64] >> (step % 64) & 1) != 0; }
  void unite(const StepSet& other) {
    std::ranges::transform(words_, other.words_, words_.begin(), std::bit_or<>());
  }
  void intersect(const StepSet& other) {
    std::ranges::transform(words_, other.words_, words_.begin(), std::bit_and<>());
  }
  bool includes(const StepSet& other) const {
    return std::ranges::equal(words_, other.words_, [](std::uint64_t all, std::uint64_t some) {
      return (some & ~all) == 0;
    });
  }

 private:
  std::vector<std::uint64_t> words_;
};

/// Fills in Step::after, without dependencies that others imply. Returns each step's ancestors.
std::vector<StepSet> order_steps(Plan& plan) {
  const std::size_t count = plan.steps.size();
  std::vector<StepSet> ancestors;
  std::vector<std::vector<int>> writers(plan.graph.values.size());
  for (int index = 0; index < std::ssize(plan.graph.nodes); ++index) {
    const Node& node = plan.graph.nodes[index];
    std::vector<int> sources;
    for (const ValueId input : node.inputs) {
      sources.insert(sources.end(), writers[input].begin(), writers[input].end());
    }
    std::ranges::sort(sources, std::greater<>());
    sources.erase(std::unique(sources.begin(), sources.end()), sources.end());

    const int step = static_cast<int>(ancestors.size());
    if (ancestors.size() < count && plan.steps[step].node == index) {
      StepSet before(count);
      for (const int source : sources) {
        if (!before.contains(source)) {
          plan.steps[step].after.push_back(source);
          before.insert(source);
          before.unite(ancestors[source]);
        }
      }
      ancestors.push_back(std::move(before));
      sources = {step};
    }
    for (const ValueId output : node.outputs) {
      writers[output] = sources;
    }
  }
  return ancestors;
}

struct Lifetime {
  StepSet users;
  StepSet done_before;  ///< The steps that always finish before the buffer's first write.
};

std::vector<Lifetime> find_lifetimes(const Plan& plan, const std::vector<StepSet>& ancestors) {
  const std::size_t count = plan.steps.size();
  std::vector<Lifetime> lifetimes(plan.buffers.size(), {StepSet(count), StepSet(count, true)});
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    const Node& node = plan.graph.nodes[plan.steps[step].node];
    for (const ValueId input : node.inputs) {
      if (const int buffer = plan.placements[input].buffer; buffer >= 0) {
        lifetimes[buffer].users.insert(step);
      }
    }
    for (const ValueId output : node.outputs) {
      Lifetime& lifetime = lifetimes[plan.placements[output].buffer];
      lifetime.users.insert(step);
      lifetime.done_before.intersect(ancestors[step]);
    }
  }
  return lifetimes;
}

std::vector<StepPair> find_pairs(const Plan& plan, const std::vector<StepSet>& ancestors,
                                 const std::vector<Lifetime>& lifetimes) {
  std::vector<StepPair> pairs;
  for (int second = 0; second < std::ssize(plan.steps); ++second) {
    for (const int first : plan.steps[second].after) {
      if (!can_fuse_pair(plan, plan.steps[first], plan.steps[second])) {
        continue;
      }
      const ValueId between = plan.graph.nodes[plan.steps[first].node].outputs[0];
      const StepSet& users = lifetimes[plan.placements[between].buffer].users;
      StepPair pair{first, second};
      bool others_come_later = true;
      for (int other = 0; other < std::ssize(plan.steps); ++other) {
        if (users.contains(other) && other != first && other != second) {
          pair.has_other_readers = true;
          others_come_later &= ancestors[other].contains(second);
        }
      }
      if (others_come_later) {
        pairs.push_back(pair);
      }
    }
  }
  return pairs;
}

}  // namespace

void plan_arena(Plan& plan) {
  const std::vector<StepSet> ancestors = order_steps(plan);
  std::vector<Lifetime> lifetimes = find_lifetimes(plan, ancestors);
  plan.pairs = find_pairs(plan, ancestors, lifetimes);
  for (const StepPair& pair : plan.pairs) {
    for (const ValueId input : plan.graph.nodes[plan.steps[pair.first].node].inputs) {
      if (const int buffer = plan.placements[input].buffer; buffer >= 0) {
        lifetimes[buffer].users.insert(pair.second);
      }
    }
  }
  std::vector<Buffer>& buffers = plan.buffers;
  // Branches run concurrently, so buffers may overlap only if dependencies order all their uses.
  const auto can_share = [&](int a, int b) {
    return !buffers[a].is_port && !buffers[b].is_port &&
           (lifetimes[a].done_before.includes(lifetimes[b].users) ||
            lifetimes[b].done_before.includes(lifetimes[a].users));
  };
  const auto end_of = [](const Buffer& buffer) {
    return round_up(buffer.offset_bytes + buffer.bytes, kBufferAlignment);
  };

  // First fit, in decreasing order of size.
  std::vector<int> by_size = identity_order(buffers.size());
  std::ranges::stable_sort(by_size, std::greater<>(), [&](int i) { return buffers[i].bytes; });
  std::vector<int> by_offset;
  for (const int index : by_size) {
    Buffer& buffer = buffers[index];
    for (const int other : by_offset) {
      if (end_of(buffer) > buffers[other].offset_bytes && !can_share(index, other)) {
        buffer.offset_bytes = std::max(buffer.offset_bytes, end_of(buffers[other]));
      }
    }
    const auto offset_of = [&](int i) { return buffers[i].offset_bytes; };
    by_offset.insert(std::ranges::upper_bound(by_offset, buffer.offset_bytes, {}, offset_of),
                     index);
    plan.arena_bytes = std::max(plan.arena_bytes, end_of(buffer));
  }
}

}  // namespace framejet
