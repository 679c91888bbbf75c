#include "tools/calibrate/calibration_engines.hpp"

#include <algorithm>

#include "base/io/disk_cache.hpp"
#include "base/parallel.hpp"
#include "compiler/ir/builder.hpp"
#include "engine/cpu/host_backend.hpp"
#include "engine/cuda/cuda_engine.hpp"

namespace framejet {
namespace {

std::string hash_of_item(const Item& item) {
  std::string hashes;
  for (const Tensor& tensor : item) {
    hashes +=
        content_hash({reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
  }
  return content_hash(hashes);
}

}  // namespace

CalibrationDevice::CalibrationDevice(const EngineOptions& options)
    : options_(options), gpu_(select_gpu(options.device)) {}

std::string CalibrationDevice::name() const {
  if (gpu_) {
    return gpu_->info().name;
  }
  return options_.device.kind == Device::Kind::kReference ? "reference" : "cpu";
}

int CalibrationDevice::batch() const {
  constexpr int kUsualBatch = 8;
  return options_.batch.value_or(gpu_ ? kUsualBatch : std::min(usable_cores(), kUsualBatch));
}

std::unique_ptr<Backend> CalibrationDevice::build(Graph graph, Precision precision) const {
  for (Port& output : graph.outputs) {
    output.declared = graph.type(output.value).element;
  }
  if (gpu_) {
    return make_cuda_backend(gpu_, std::move(graph),
                             {.precision = precision,
                              .tuning = Tuning::kOff,
                              .batches = batch_buckets(batch()),
                              .max_memory_bytes = options_.max_memory_bytes,
                              .may_shrink = true,
                              .same_kernels = true});
  }
  return make_host_backend(options_.device, std::move(graph), CpuGoal::kThroughput, precision);
}

HistogramCollector::HistogramCollector(const CalibrationDevice& device, Graph graph,
                                       std::span<const ScaleGroup> groups, std::size_t max_examples)
    : own_outputs_(graph.outputs.size()), histograms_(groups.size()), max_examples_(max_examples) {
  Builder builder(graph);
  builder.set_name("histogram");
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const ValueId source : groups[i].sources) {
      // The GPU stores tensors as NHWC, so reading them in that order needs no copy.
      const bool is_nhwc = device.is_gpu() && builder.rank(source) == 4;
      const ValueId values = is_nhwc ? builder.transpose(source, {0, 2, 3, 1}) : source;
      graph.add_output("histogram", builder.add(MagnitudeHistogram::counting_op(), {values}));
      group_of_counts_.push_back(i);
    }
  }
  backend_ = device.build(std::move(graph), Precision::kFp32);
}

void HistogramCollector::observe(std::vector<Item> items) {
  std::vector<Item> results = backend_->run(items);
  for (std::size_t i = 0; i < items.size(); ++i) {
    Item& outputs = results[i];
    for (std::size_t k = 0; k < group_of_counts_.size(); ++k) {
      histograms_[group_of_counts_[k]].add(outputs[own_outputs_ + k]);
    }
    outputs.resize(own_outputs_);
    const std::string hash = hash_of_item(items[i]);
    examples_.emplace(hash, Example{std::move(items[i]), std::move(outputs)});
    if (examples_.size() > max_examples_) {
      examples_.erase(std::prev(examples_.end()));
    }
  }
}

}  // namespace framejet
