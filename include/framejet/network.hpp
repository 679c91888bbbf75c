#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

struct ConvOptions {
  int stride = 1;
  int padding = 0;
  int dilation = 1;
  int groups = 1;
};

struct PoolOptions {
  int size = 2;
  std::optional<int> stride;  ///< If empty, the same as `size`.
  int padding = 0;
};

enum class Interpolation { kNearest, kBilinear };

/// A model that is written in C++. Make an Engine from it, or save it for use as any other model.
///
///     Network network("model.safetensors");
///     auto x = network.input("image", {1, 3, 224, 224});
///     network.output("features", x.conv("stem", {.stride = 2}).batch_norm("norm").relu());
///
/// Layers behave as PyTorch's do, and find their weights under PyTorch's names: "stem.weight", and
/// "stem.bias" if there is one. Pictures are NCHW, and a negative axis counts from the end. Shapes
/// describe one item, since the engine batches. A shape mismatch throws a ModelError at once.
class Network {
 public:
  class Value;

  Network();
  /// Loads weights from a safetensors file: a path, or `hf://owner/repo/file`.
  explicit Network(const std::string& weights);

  bool has_weight(const std::string& name) const;
  /// Adds a weight, or replaces one from the file for the layers that are added afterwards.
  void set_weight(const std::string& name, const Tensor& tensor);

  Value input(const std::string& name, const Shape& shape, DataType element = DataType::kFloat32);
  Value weight(const std::string& name);
  Value constant(const Tensor& tensor);
  void output(const std::string& name, const Value& value);
  /// Sets ONNX metadata. A detector's "format" and "names" tell a pipeline how to read its outputs.
  void set_metadata(const std::string& key, const std::string& text);

  std::string to_onnx() const;
  /// Writes ONNX. Throws OutputError.
  void save(const std::string& path) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A tensor that a network computes. Each method adds a layer, and returns that layer's output.
class Network::Value {
 public:
  Shape shape() const;

  // Layers with weights.
  Value conv(const std::string& layer, const ConvOptions& options = {}) const;
  Value linear(const std::string& layer) const;
  Value batch_norm(const std::string& layer, float epsilon = 1e-5F) const;
  /// Normalises over the last axis.
  Value layer_norm(const std::string& layer, float epsilon = 1e-5F) const;
  Value group_norm(const std::string& layer, int groups, float epsilon = 1e-5F) const;

  /// Multi-head attention, with this value as the queries. Queries, keys and values must already be
  /// projected, and have the shape [1, tokens, features].
  Value attention(const Value& keys, const Value& values, int heads) const;
  Value matmul(const Value& right) const;
  Value softmax(int axis) const;
  /// The reduced axes are removed from the shape.
  Value mean(const std::vector<int>& axes) const;

  Value max_pool(const PoolOptions& options) const;
  Value average_pool(const PoolOptions& options) const;
  Value resize(std::int64_t height, std::int64_t width, Interpolation interpolation) const;

  Value relu() const;
  Value leaky_relu(float slope) const;
  Value sigmoid() const;
  Value tanh() const;
  Value silu() const;
  Value gelu() const;
  Value hard_swish() const;
  Value exp() const;
  Value sqrt() const;
  Value clamp(float low, float high) const;
  Value cast(DataType element) const;

  // These broadcast as NumPy does.
  Value operator+(const Value& right) const;
  Value operator-(const Value& right) const;
  Value operator*(const Value& right) const;
  Value operator/(const Value& right) const;
  Value operator+(double right) const;
  Value operator-(double right) const;
  Value operator*(double right) const;
  Value operator/(double right) const;

  /// One extent may be -1, and is then inferred from the others.
  Value reshape(Shape to) const;
  Value permute(const std::vector<int>& order) const;
  Value slice(int axis, std::int64_t start, std::int64_t count) const;
  Value expand(const Shape& to) const;
  /// Concatenates this value and then `others` along `axis`.
  Value concat(const std::vector<Value>& others, int axis) const;

 private:
  friend class Network;
  Value(std::shared_ptr<State> state, int id) : state_(std::move(state)), id_(id) {}
  template <typename Spell>
  Value step(const std::string& name, Spell spell) const;

  std::shared_ptr<State> state_;
  int id_;
};

}  // namespace framejet
