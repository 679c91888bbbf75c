#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/kernels/tactic.hpp"

namespace framejet {

/// How a tensor's elements are dealt out to threads: see Site in tensor.cuh.
struct ThreadMap {
  Shape extents;
  std::vector<int> order;  ///< Neighbouring sites differ in the last of these axes.
  int axis = 0;
  int width = 1;
};

/// Writes the `struct Config` of a tactic, and fills its slots as tensors are named.
class TacticWriter {
 public:
  TacticWriter(std::string kernel, std::string variant, int threads = 256);

  void integer(std::string_view name, std::int64_t value);
  void flag(std::string_view name, bool value);
  void number(std::string_view name, double value, DataType type);
  void integers(std::string_view name, std::span<const std::int64_t> values);
  void type(std::string_view name, std::string_view definition);
  /// What is written between these two goes into a struct within Config.
  void begin_struct(std::string_view name);
  void end_struct();

  /// A View. With a `rank`, it has broadcasting axes in front up to that.
  void tensor(std::string_view name, const LayerTensor& operand, std::size_t rank = 0);
  /// A View of a table that `layout` describes.
  void tensor(std::string_view name, Table table, const Layout& layout);
  /// A List of Views.
  void tensors(std::string_view name, std::span<const LayerTensor> operands, std::size_t rank = 0);
  /// Returns its slot.
  int table(Table table);

  /// `apply`, and the list `Operands` of the Views that its last parameters come from.
  void expression(const Expression& expression, std::span<const LayerTensor> operands,
                  std::size_t rank, const LayerTensor& output);
  /// The same, for an epilogue, which may be empty.
  void epilogue(const Expression& epilogue, std::span<const LayerTensor> operands,
                const LayerTensor& output);
  /// `Math`: see ptx.cuh.
  void math(Precision precision, bool is_split);
  /// The constants that place `window` on `input`.
  void window(const op::Window& window, const Shape& input);
  /// A Site type, and the grid that covers it.
  void thread_map(std::string_view name, const ThreadMap& map, int per_block);

  Tactic& tactic() { return tactic_; }

 private:
  int add_slot(std::variant<ValueId, Table> slot);
  std::string view_of(const LayerTensor& operand, std::size_t rank);

  Tactic tactic_;
};

/// Turing has no TF32.
Precision offered_precision(Precision wanted, const cuda::GpuInfo& gpu);

/// Whether a float32 product of this depth is made of three TF32 products. That pays where tensor
/// cores are many times as fast as the ordinary units. Shallow products may carry exact
/// coordinates.
bool splits_float32(Precision precision, std::int64_t depth, const cuda::GpuInfo& gpu);

/// What a kernel computes with: halves and steps are loaded as float32.
DataType loaded_type(const Layout& layout);

/// The axes of `layout` from the outermost in memory to the innermost, after those of extent 1.
std::vector<int> memory_order(const Layout& layout);

/// How many elements along `axis` one aligned access of up to 16 bytes can move.
int vector_width(const LayerTensor& operand, int axis);

/// Sites in the memory order of `operand`, of one element each.
ThreadMap element_map(const LayerTensor& operand);

}  // namespace framejet
