#include "compiler/onnx/node_order.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "framejet/error.hpp"

namespace framejet::onnx {
namespace {

using Names = std::vector<std::string_view>;
using NameSet = std::unordered_set<std::string_view>;

NameSet given_names(const File& body) {
  NameSet names{""};
  for (const FilePort& input : body.inputs) {
    names.insert(input.name);
  }
  for (const auto& initializer : body.initializers) {
    names.insert(initializer.first);
  }
  return names;
}

/// The node's inputs, and the outer names that its subgraphs capture.
Names names_read(const FileNode& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const File* body : subgraphs_of(node)) {
    NameSet own = given_names(*body);
    Names inner;
    for (const FileNode& member : body->nodes) {
      own.insert(member.outputs.begin(), member.outputs.end());
      std::ranges::copy(names_read(member), std::back_inserter(inner));
    }
    for (const FilePort& output : body->outputs) {
      inner.emplace_back(output.name);
    }
    std::ranges::copy_if(inner, std::back_inserter(names),
                         [&](std::string_view name) { return !own.contains(name); });
  }
  return names;
}

struct Entry {
  const FileNode* node = nullptr;
  Names reads;
  bool is_needed = false;
  int waits = 0;  ///< How many of its inputs are not scheduled yet.
  std::vector<Entry*> readers;
};

}  // namespace

NodeOrder order_nodes(const File& body) {
  const NameSet given = given_names(body);
  std::vector<Entry> entries(body.nodes.size());
  std::unordered_map<std::string_view, Entry*> producers;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i] = {&body.nodes[i], names_read(body.nodes[i])};
    for (const std::string& output : body.nodes[i].outputs) {
      if (!given.contains(output) && !producers.emplace(output, &entries[i]).second) {
        throw ModelError("two nodes make '{}'", output);
      }
    }
  }

  NodeOrder order;
  Names pending;
  for (const FilePort& output : body.outputs) {
    pending.emplace_back(output.name);
  }
  while (!pending.empty()) {
    const auto producer = producers.find(pending.back());
    pending.pop_back();
    if (producer == producers.end()) {
      continue;
    }
    order.needed.insert(producer->first);
    if (!std::exchange(producer->second->is_needed, true)) {
      std::ranges::copy(producer->second->reads, std::back_inserter(pending));
    }
  }

  // Each node also waits for its own turn in the file, so that the file's order is kept.
  for (Entry& entry : entries) {
    for (const std::string_view name : entry.reads) {
      if (const auto producer = producers.find(name);
          entry.is_needed && producer != producers.end()) {
        producer->second->readers.push_back(&entry);
        ++entry.waits;
      }
    }
    ++entry.waits;
  }
  for (Entry& next : entries) {
    for (std::vector ready{&next}; next.is_needed && !ready.empty();) {
      Entry& entry = *ready.back();
      ready.pop_back();
      if (--entry.waits == 0) {
        order.nodes.push_back(entry.node);
        ready.insert(ready.end(), entry.readers.begin(), entry.readers.end());
      }
    }
  }

  for (const Entry& entry : entries) {
    for (const std::string_view name : entry.reads) {
      if (entry.is_needed && producers.contains(name) && producers[name]->waits > 0) {
        throw ModelError("{} '{}' reads '{}', which nothing makes before it", entry.node->type,
                         entry.node->name, name);
      }
    }
  }
  return order;
}

}  // namespace framejet::onnx
