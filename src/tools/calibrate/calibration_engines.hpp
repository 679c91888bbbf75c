#pragma once

#include <map>
#include <memory>
#include <string>

#include "compiler/quant/quantize.hpp"
#include "engine/backend.hpp"
#include "model/model.hpp"
#include "tools/calibrate/histogram.hpp"

namespace framejet {

/// Builds calibration's temporary engines on one device. They run too briefly for tuning to pay.
class CalibrationDevice {
 public:
  explicit CalibrationDevice(const EngineOptions& options);

  bool is_gpu() const { return gpu_ != nullptr; }
  std::string name() const;
  int batch() const;
  std::unique_ptr<Backend> build(Graph graph, Precision precision) const;

 private:
  EngineOptions options_;
  std::shared_ptr<cuda::Gpu> gpu_;
};

/// Runs the model in FP32, and keeps a histogram for each quantisation group and a random sample of
/// the inputs. Neither its memory nor its results depend on the inputs' number or order.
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
  const std::map<std::string, Example>& examples() const { return examples_; }

 private:
  std::size_t own_outputs_;
  std::vector<std::size_t> group_of_counts_;  ///< The quantisation group of each histogram output.
  std::unique_ptr<Backend> backend_;
  std::vector<MagnitudeHistogram> histograms_;
  std::size_t max_examples_;
  std::map<std::string, Example> examples_;  ///< Those with the lowest hashes: an unbiased sample.
};

}  // namespace framejet
