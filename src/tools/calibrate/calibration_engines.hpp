#pragma once

#include <map>
#include <memory>
#include <string>

#include "compiler/quant/quantize.hpp"
#include "engine/backend.hpp"
#include "model/model.hpp"
#include "tools/calibrate/histogram.hpp"

namespace framejet {

/// Builds a calibration's engines on one device. Each runs too briefly for tuning to pay.
class CalibrationDevice {
 public:
  explicit CalibrationDevice(const EngineOptions& options);

  bool is_gpu() const { return gpu_ != nullptr; }
  std::string name() const;
  /// How many items keep it busy.
  int batch() const;
  std::unique_ptr<Backend> build(Graph graph, Precision precision) const;

 private:
  EngineOptions options_;
  std::shared_ptr<cuda::Gpu> gpu_;
};

/// Runs the model in FP32, and keeps a histogram for each group and a sample of the items. Its
/// memory does not grow with their number, and their order does not matter.
class HistogramCollector {
 public:
  struct Example {
    Item inputs;
    Item outputs;
  };

  HistogramCollector(const CalibrationDevice& device, Graph graph,
                     std::span<const ScaleGroup> groups, std::size_t max_examples);

  void observe(std::vector<Item> items);

  const std::vector<MagnitudeHistogram>& histograms() const { return histograms_; }
  std::vector<Example> examples() const;

 private:
  std::size_t own_outputs_;
  std::vector<std::size_t> group_of_counts_;  ///< For each output after the model's own.
  std::unique_ptr<Backend> backend_;
  std::vector<MagnitudeHistogram> histograms_;
  std::size_t max_examples_;
  std::map<std::string, Example> examples_;  ///< Those with the lowest hashes: a fair draw.
};

}  // namespace framejet
