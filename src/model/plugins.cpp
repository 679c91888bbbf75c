#include "model/plugins.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <map>

#include "base/dispatch.hpp"
#include "base/int8.hpp"
#include "framejet/error.hpp"
#include "framejet/plugin.h"

namespace framejet {
namespace {

static_assert(FRAMEJET_MAX_RANK == kMaxRank);

FramejetType to_plugin_type(const TensorType& type) {
  FramejetType plain{static_cast<std::int32_t>(onnx::type_code(type.element)),
                     static_cast<std::int32_t>(type.shape.size())};
  std::ranges::copy(type.shape, plain.shape);
  return plain;
}

TensorType from_plugin_type(const FramejetType& plain) {
  const DataType element = onnx::from_type_code(plain.element);
  if (plain.rank < 0 || plain.rank > kMaxRank || element == DataType::kFloat16) {
    throw ModelError("its plugin gives an output of {} with {} dimensions", to_string(element),
                     plain.rank);
  }
  TensorType type{element, {plain.shape, plain.shape + plain.rank}};
  if (element_count(type.shape) == 0) {
    throw ModelError("its plugin gives an empty output: {}", to_string(type));
  }
  return type;
}

std::vector<double> numbers_of(const std::string& name, const onnx::Attribute& attribute) {
  using Numbers = std::vector<double>;
  const auto all = [](const auto& list) { return Numbers(list.begin(), list.end()); };
  return std::visit(Overloaded{
                        [](const std::string&) { return Numbers(); },
                        [](std::int64_t number) { return Numbers{static_cast<double>(number)}; },
                        [](float number) { return Numbers{number}; },
                        [&](const onnx::Integers& list) { return all(list); },
                        [&](const std::vector<float>& list) { return all(list); },
                        [&](const Tensor& tensor) {
                          return is_float(tensor.element())
                                     ? all(tensor.cast(DataType::kFloat32).values<float>())
                                     : all(tensor.cast(DataType::kInt64).values<std::int64_t>());
                        },
                        [&](const auto&) -> Numbers {
                          throw ModelError(
                              "its attribute '{}' is of a kind that plugins do not take", name);
                        },
                    },
                    attribute);
}

struct PluginFunctions : FramejetOperator {
  decltype(FramejetInt8Kernel::kernel) int8_kernel = nullptr;
};

class PluginOperator final : public CustomOperator {
 public:
  PluginOperator(const PluginFunctions& functions, onnx::FileNode node)
      : functions_(functions), node_(std::move(node)) {
    for (const auto& [name, attribute] : node_.attributes) {
      const auto* text = std::get_if<std::string>(&attribute);
      const std::vector<double>& numbers = numbers_.emplace_back(numbers_of(name, attribute));
      attributes_.push_back({name.c_str(), text != nullptr ? text->c_str() : nullptr,
                             numbers.data(), std::ssize(numbers)});
    }
  }

  std::string_view name() const override { return node_.type; }

  std::vector<TensorType> infer(std::span<const TensorType> inputs) const override {
    std::vector<FramejetType> plain(node_.outputs.size());
    call(functions_.infer, inputs, plain.data());
    std::vector<TensorType> outputs(plain.size());
    std::ranges::transform(plain, outputs.begin(), from_plugin_type);
    return outputs;
  }

  std::vector<Tensor> evaluate(std::span<const Tensor> inputs) const override {
    std::vector<TensorType> types;
    std::vector<const void*> from;
    for (const Tensor& input : inputs) {
      types.push_back(input.type());
      from.push_back(input.bytes().data());
    }
    std::vector<Tensor> outputs;
    std::vector<void*> to;
    for (const TensorType& type : infer(types)) {
      to.push_back(outputs.emplace_back(type).bytes().data());
    }
    call(functions_.evaluate, types, from.data(), to.data());
    if (output_scale_ > 0) {
      for (float& value : outputs[0].values<float>()) {
        value = quantize_to_int8(value, output_scale_) * output_scale_;
      }
    }
    return outputs;
  }

  CustomKernel kernel(std::span<const TensorType> inputs) const override {
    FramejetKernel kernel{};
    call(output_scale_ > 0 ? functions_.int8_kernel : functions_.kernel, inputs, &kernel);
    if (kernel.source == nullptr || kernel.blocks < 1 || kernel.blocks > kMaxTensorElements ||
        kernel.threads < 1 || kernel.threads > 1024 || kernel.shared_bytes < 0) {
      throw ModelError("the plugin of {} gives no source, or {} blocks of {} threads", name(),
                       kernel.blocks, kernel.threads);
    }
    const std::string constants(kernel.constants,
                                strnlen(kernel.constants, sizeof(kernel.constants)));
    return {scale_constants_ + constants + '\n' + kernel.source, kernel.blocks, kernel.threads,
            kernel.shared_bytes};
  }

  bool offers_int8() const override { return functions_.int8_kernel != nullptr; }

  std::shared_ptr<const CustomOperator> in_int8(std::span<const float> input_scales,
                                                float output_scale) const override {
    auto narrow = std::make_shared<PluginOperator>(functions_, node_);
    const auto define = [&](const std::string& name, float scale) {
      narrow->scale_constants_ +=
          fmt::format("constexpr float {} = __builtin_bit_cast(float, {}U);\n", name,
                      std::bit_cast<std::uint32_t>(scale));
    };
    for (std::size_t i = 0; i < input_scales.size(); ++i) {
      define(fmt::format("kInputStep{}", i), input_scales[i]);
    }
    define("kOutputStep", output_scale);
    narrow->output_scale_ = output_scale;
    return narrow;
  }

  float output_scale() const override { return output_scale_; }

 private:
  template <typename Entry, typename... Rest>
  void call(Entry entry, std::span<const TensorType> inputs, Rest... rest) const {
    std::vector<FramejetType> plain(inputs.size());
    std::ranges::transform(inputs, plain.begin(), to_plugin_type);
    const FramejetNode node{plain.data(), attributes_.data(), static_cast<int>(plain.size()),
                            static_cast<int>(node_.outputs.size()),
                            static_cast<int>(attributes_.size())};
    if (const char* message = entry(&node, rest...)) {
      throw ModelError("{}", message);
    }
  }

  const PluginFunctions functions_;
  const onnx::FileNode node_;
  std::vector<std::vector<double>> numbers_;
  std::vector<FramejetAttribute> attributes_;  ///< Points into node_ and numbers_.
  float output_scale_ = 0;
  std::string scale_constants_;
};

/// Returns null if the library has no INT8 kernel for this operator.
decltype(FramejetInt8Kernel::kernel) find_int8_kernel(void* library, const FramejetOperator& one) {
  auto* list =
      reinterpret_cast<decltype(&framejet_int8_kernels)>(dlsym(library, "framejet_int8_kernels"));
  for (const FramejetInt8Kernel* entry = list != nullptr ? list() : nullptr;
       entry != nullptr && entry->type != nullptr; ++entry) {
    if (entry->domain != nullptr && std::strcmp(entry->domain, one.domain) == 0 &&
        std::strcmp(entry->type, one.type) == 0) {
      return entry->kernel;
    }
  }
  return nullptr;
}

/// The library is never unloaded, since graphs may still hold its operators.
std::vector<PluginFunctions> open_plugin(const std::string& path) {
  // dlopen searches the system's folders for a name without a slash.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw ModelError("cannot load the plugin {}", dlerror());
  }
  auto* describe = reinterpret_cast<decltype(&framejet_plugin)>(dlsym(library, "framejet_plugin"));
  const FramejetPlugin* plugin = describe != nullptr ? describe() : nullptr;
  if (plugin == nullptr) {
    throw ModelError("{} is no plugin: it does not define framejet_plugin", path);
  }
  if (plugin->version != FRAMEJET_PLUGIN_VERSION) {
    throw ModelError("{} is a plugin of version {}; this framejet takes version {}", path,
                     plugin->version, FRAMEJET_PLUGIN_VERSION);
  }
  const std::span operators(plugin->operators, std::max(plugin->operator_count, 0));
  if (!std::ranges::all_of(operators, [](const FramejetOperator& one) {
        return one.domain && one.type && one.infer && one.evaluate && one.kernel;
      })) {
    throw ModelError("an operator of the plugin {} lacks a name or a function", path);
  }
  std::vector<PluginFunctions> functions;
  functions.reserve(operators.size());
  for (const FramejetOperator& one : operators) {
    functions.push_back({one, find_int8_kernel(library, one)});
  }
  return functions;
}

}  // namespace

onnx::FindCustom load_plugins(std::span<const std::string> paths) {
  std::map<std::string, PluginFunctions> by_type;
  for (const std::string& path : paths) {
    for (const PluginFunctions& one : open_plugin(path)) {
      by_type.emplace(*one.domain == '\0' ? one.type : fmt::format("{}.{}", one.domain, one.type),
                      one);
    }
  }
  return [by_type](const onnx::FileNode& node) -> std::shared_ptr<const CustomOperator> {
    const auto found = by_type.find(node.type);
    return found == by_type.end() ? nullptr : std::make_shared<PluginOperator>(found->second, node);
  };
}

}  // namespace framejet
