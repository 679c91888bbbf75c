#include "graph/onnx/import.hpp"

#include <algorithm>
#include <set>

#include "graph/onnx/call.hpp"

namespace framejet::onnx {
namespace {

const std::map<std::string_view, Operator>& operator_table() {
  static const auto kTable = [] {
    std::map<std::string_view, Operator> table;
    for (const auto part : {elementwise_operators(), layer_operators(), reduction_operators(),
                            sampling_operators(), shape_operators()}) {
      for (const Operator& row : part) {
        table.emplace(row.type, row);
      }
    }
    return table;
  }();
  return kTable;
}

/// The names that the outputs depend on.
std::set<std::string_view> needed_names(const File& file) {
  std::map<std::string_view, const FileNode*> makers;
  for (const FileNode& node : file.nodes) {
    for (const std::string& output : node.outputs) {
      makers[output] = &node;
    }
  }
  std::set<std::string_view> needed;
  std::vector<std::string_view> pending;
  for (const FilePort& output : file.outputs) {
    pending.emplace_back(output.name);
  }
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (!name.empty() && needed.insert(name).second && makers.contains(name)) {
      pending.insert(pending.end(), makers[name]->inputs.begin(), makers[name]->inputs.end());
    }
  }
  return needed;
}

class Importer {
 public:
  Importer(const File& file, std::span<const Shape> input_shapes, const FindCustom& find_custom)
      : file_(file), find_custom_(find_custom), needed_(needed_names(file)) {
    for (std::size_t i = 0; i < file.inputs.size(); ++i) {
      const FilePort& input = file.inputs[i];
      if (values_.contains(input.name)) {
        throw ModelError("two inputs are named '{}'", input.name);
      }
      values_[input.name] = graph_.add_input(input.name, {input.element.value(), input_shapes[i]});
    }
  }

  Graph run() && {
    import_nodes();
    if (!refusals_.empty()) {
      throw ModelError("it has nodes that are not supported: {}", describe_refusals());
    }
    for (const FilePort& output : file_.outputs) {
      const std::optional<ValueId> value = find_value(output.name);
      if (!value) {
        throw ModelError("nothing makes the output '{}'", output.name);
      }
      graph_.add_output(output.name, *value, output.element);
    }
    remove_dead_nodes(graph_);
    return std::move(graph_);
  }

 private:
  struct Refusal {
    int count = 0;
    std::string first;  ///< The first such node's name and cause.
  };

  /// In the file's order, except that a node that comes too early waits: graph editors leave such.
  void import_nodes() {
    std::multimap<std::string_view, const FileNode*> waiting;
    for (const FileNode& next : file_.nodes) {
      if (std::ranges::none_of(next.outputs,
                               [&](const auto& name) { return needed_.contains(name); })) {
        continue;
      }
      for (std::vector ready{&next}; !ready.empty();) {
        const FileNode& node = *ready.back();
        ready.pop_back();
        const auto missing =
            std::ranges::find_if(node.inputs, [&](const auto& name) { return !is_known(name); });
        if (missing != node.inputs.end()) {
          waiting.emplace(*missing, &node);
          continue;
        }
        import_node(node);
        for (const std::string& output : node.outputs) {
          while (const auto woken = waiting.extract(output)) {
            ready.push_back(woken.mapped());
          }
        }
      }
    }
    if (!waiting.empty()) {
      const auto first =
          std::ranges::min_element(waiting, {}, [](auto entry) { return entry.second; });
      throw ModelError("{} '{}' reads '{}', which nothing makes before it", first->second->type,
                       first->second->name, first->first);
    }
  }

  bool is_known(const std::string& name) const {
    return name.empty() || values_.contains(name) || file_.initializers.contains(name);
  }

  /// Empty for what a refused node would have made.
  std::optional<ValueId> find_value(const std::string& name) {
    if (const auto found = values_.find(name); found != values_.end()) {
      return found->second;
    }
    const auto initializer = file_.initializers.find(name);
    if (initializer == file_.initializers.end()) {
      return std::nullopt;
    }
    if (const auto* unreadable = std::get_if<Unreadable>(&initializer->second)) {
      throw ModelError("'{}' is {}", name, unreadable->what);
    }
    return values_[name] = graph_.add_constant(std::get<Tensor>(initializer->second));
  }

  void import_node(const FileNode& node) {
    Outputs outputs;
    try {
      outputs = spell(node);
    } catch (const ModelError& error) {
      // The graph's own messages start with the node's name too.
      std::string_view cause = error.what();
      const std::string label = fmt::format("'{}': ", node.name);
      if (const std::size_t at = cause.find(label); at != std::string_view::npos) {
        cause.remove_prefix(at + label.size());
      }
      Refusal& refusal = refusals_[node.type];
      if (refusal.count++ == 0) {
        refusal.first = label + std::string(cause);
      }
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      values_[node.outputs[i]] = i < outputs.size() ? std::optional(outputs[i]) : std::nullopt;
    }
  }

  /// Makes nothing for a node that comes after a refused one, since its shapes are unknown.
  Outputs spell(const FileNode& node) {
    const op::Custom custom{find_custom_ ? find_custom_(node) : nullptr};
    const auto row = operator_table().find(node.type);
    if (!custom.definition && row == operator_table().end()) {
      throw ModelError("unknown operator");
    }
    std::vector<std::optional<ValueId>> inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : find_value(name));
      if (!name.empty() && !inputs.back()) {
        return {};
      }
    }
    Call call(graph_, node, file_.opset, std::move(inputs));
    if (custom.definition) {
      return call.add_node(custom, call.inputs());
    }
    Outputs outputs = row->second.spell(call);
    if (const std::optional<std::string> attribute = call.unread_attribute()) {
      throw ModelError("its attribute '{}' is not supported", *attribute);
    }
    for (std::size_t i = outputs.size(); i < node.outputs.size(); ++i) {
      if (needed_.contains(node.outputs[i])) {
        throw ModelError("its output {} is not supported", i);
      }
    }
    return outputs;
  }

  std::string describe_refusals() const {
    std::string text;
    for (const auto& [type, refusal] : refusals_) {
      text += fmt::format("{}{} x{} ({}{})", text.empty() ? "" : ", ", type, refusal.count,
                          refusal.count > 1 ? "first " : "", refusal.first);
    }
    return text;
  }

  const File& file_;
  const FindCustom& find_custom_;
  std::set<std::string_view> needed_;
  Graph graph_;
  std::map<std::string, std::optional<ValueId>> values_;
  std::map<std::string, Refusal> refusals_;
};

}  // namespace

Graph import_graph(const File& file, std::span<const Shape> input_shapes,
                   const FindCustom& find_custom) {
  return Importer(file, input_shapes, find_custom).run();
}

std::vector<std::string_view> supported_operators() {
  std::vector<std::string_view> types;
  for (const auto& row : operator_table()) {
    types.push_back(row.first);
  }
  return types;
}

}  // namespace framejet::onnx
