#include <algorithm>

#include "base/io/files.hpp"
#include "framejet/error.hpp"
#include "model/builder/network_state.hpp"
#include "model/model_folder.hpp"

namespace framejet {
namespace {

void check_port_name(const Graph& graph, const std::string& name) {
  if (name.empty()) {
    throw ModelError("an input or an output needs a name");
  }
  for (const std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    if (std::ranges::count(*ports, name, &Port::name) > 0) {
      throw ModelError("the network has an input or an output named '{}' already", name);
    }
  }
}

}  // namespace

bool Network::State::has_weight(const std::string& name) const {
  return weights.contains(name) || (file && file->contains(name));
}

ValueId Network::State::weight(const std::string& name) {
  if (!has_weight(name)) {
    throw ModelError("there is no weight '{}'", name);
  }
  if (!weights.contains(name)) {
    weights.emplace(name, builder.constant(file->read(name)));
  }
  return weights.at(name);
}

ValueId Network::State::id_of(const Network::Value& value) const {
  if (value.state_.get() != this) {
    throw ModelError("a value belongs to another network");
  }
  return value.id_;
}

Network::Network() : state_(std::make_shared<State>()) {}

Network::Network(const std::string& weights) : Network() {
  try {
    state_->file.emplace(ModelFolder(weights).read_model(Safetensors::kMaxBytes));
  } catch (const std::runtime_error& error) {  // framejet's and std::filesystem's errors.
    throw ModelError("{}: {}", weights, error.what());
  }
}

bool Network::has_weight(const std::string& name) const { return state_->has_weight(name); }

void Network::set_weight(const std::string& name, const Tensor& tensor) {
  state_->weights[name] = constant(tensor).id_;
}

Network::Value Network::input(const std::string& name, const Shape& shape, DataType element) {
  check_port_name(state_->graph, name);
  if (element_count(shape) == 0) {
    throw ModelError("the input '{}' is {}, which holds nothing", name, to_string(shape));
  }
  return {state_, state_->graph.add_input(name, {element, shape})};
}

Network::Value Network::weight(const std::string& name) { return {state_, state_->weight(name)}; }

Network::Value Network::constant(const Tensor& tensor) {
  // Tensors share their memory, so copy the data in case the caller changes it later.
  return {state_, state_->builder.constant(Tensor::from_bytes(tensor.type(), tensor.bytes()))};
}

void Network::output(const std::string& name, const Value& value) {
  check_port_name(state_->graph, name);
  state_->graph.add_output(name, state_->id_of(value));
}

void Network::set_metadata(const std::string& key, const std::string& text) {
  state_->metadata[key] = text;
}

std::string Network::to_onnx() const {
  if (state_->graph.outputs.empty()) {
    throw ModelError("the network has no output");
  }
  Graph graph = state_->graph;
  remove_dead_nodes(graph);
  return portable_onnx(graph, state_->metadata);
}

void Network::save(const std::string& path) const {
  write_file_atomically(path, to_onnx(), Durability::kOnDisk);
}

}  // namespace framejet
