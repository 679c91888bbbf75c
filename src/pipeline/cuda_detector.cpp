#include <algorithm>
#include <array>
#include <mutex>

#include "engine/cuda_engine.hpp"
#include "framejet/error.hpp"
#include "pipeline/device_detectors.hpp"
#include "vision/gpu_box_decoder.hpp"
#include "vision/gpu_clock.hpp"
#include "vision/gpu_sampler.hpp"

namespace framejet {
namespace {

/// One batch runs while the next waits behind it on the stream. More would only add delay.
constexpr int kCudaSlots = 2;

/// The GPU's clock around the steps, in nanoseconds.
struct StepReadings {
  std::int64_t started;
  std::int64_t sampled;
  std::int64_t inferred;
  std::int64_t decoded;
};

double seconds_between(std::int64_t start, std::int64_t end) {
  return static_cast<double>(std::max<std::int64_t>(end - start, 0)) * 1e-9;
}

class CudaDetector final : public Detector {
 public:
  CudaDetector(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, DetectionPlan plan,
               const CudaOptions& options)
      : plan_(std::move(plan)),
        engine_(gpu, std::move(graph), options),
        buckets_(engine_.batches()),
        sampler_(gpu, plan_.port, picture().layout, plan_.preprocessing, buckets_.back()),
        decoder_(gpu, plan_.rules, buckets_.back()),
        clock_(gpu),
        stream_(gpu) {
    upload_fixed_inputs();
    for (Slot& slot : slots_) {
      slot.table = sampler_.make_table();
      slot.results = decoder_.make_results();
      slot.readings = {gpu, sizeof(StepReadings)};
      slot.done = cuda::Event(gpu);
      for (const int bucket : buckets_) {
        slot.recordings.emplace_back(stream_, [&] { enqueue(slot, bucket); });
      }
    }
  }

  DetectedBatch detect(int slot_index, std::span<const Frame> frames) override {
    if (std::ssize(frames) > max_batch()) {
      throw Error("a batch of {} frames exceeds the engine's {}", frames.size(), max_batch());
    }
    const Slot& slot = slots_[slot_index];
    std::vector<Region> regions;
    regions.reserve(frames.size());
    for (const Frame& frame : frames) {
      regions.push_back(fit_picture(frame.picture, plan_.port.size, plan_.preprocessing.fit));
    }
    sampler_.fill_table(slot.table, regions);
    launch(slot, frames);
    slot.done.synchronize();

    const auto& readings = *reinterpret_cast<const StepReadings*>(slot.readings.data());
    DetectedBatch batch{.sample_seconds = seconds_between(readings.started, readings.sampled),
                        .infer_seconds = seconds_between(readings.sampled, readings.inferred),
                        .boxes_seconds = seconds_between(readings.inferred, readings.decoded)};
    for (int i = 0; i < std::ssize(regions); ++i) {
      batch.frames.push_back(to_detections(decoder_.boxes_of(slot.results, i), regions[i]));
    }
    return batch;
  }

  int slots() const override { return kCudaSlots; }
  int max_batch() const override { return buckets_.back(); }
  const std::vector<std::string>& labels() const override { return plan_.labels; }

 private:
  /// What the host touches while a batch is in flight. Device memory is shared by all slots, since
  /// the one stream orders them.
  struct Slot {
    cuda::PinnedBuffer table;
    cuda::PinnedBuffer results;
    cuda::PinnedBuffer readings;
    cuda::Event done;
    std::vector<cuda::Recording> recordings;  ///< One for each bucket.
  };

  const Binding& picture() const { return engine_.inputs()[plan_.picture_input]; }

  /// Once is enough: nothing shares an input's memory.
  void upload_fixed_inputs() {
    for (const auto& [index, value] : plan_.fixed_inputs) {
      const Binding& input = engine_.inputs()[index];
      const Tensor stored = value.cast(input.layout.element);
      const std::int64_t item_bytes = input.layout.item_stride * size_bytes(stored.element());
      for (int item = 0; item < max_batch(); ++item) {
        stream_.copy(input.data + item * item_bytes, stored.bytes().data(), stored.bytes().size());
      }
      stream_.synchronize();
    }
  }

  void enqueue(const Slot& slot, int batch) {
    std::vector<DeviceOutput> outputs;
    for (const Binding& output : engine_.outputs()) {
      outputs.push_back({output.data, output.layout.item_stride});
    }
    auto* readings = reinterpret_cast<StepReadings*>(slot.readings.data());
    clock_.enqueue_reading(stream_, &readings->started);
    sampler_.enqueue(stream_, slot.table, batch, picture().data);
    clock_.enqueue_reading(stream_, &readings->sampled);
    engine_.enqueue(stream_, batch);
    clock_.enqueue_reading(stream_, &readings->inferred);
    decoder_.enqueue(stream_, outputs, batch, slot.results);
    clock_.enqueue_reading(stream_, &readings->decoded);
  }

  void launch(const Slot& slot, std::span<const Frame> frames) {
    const auto bucket = std::ranges::lower_bound(buckets_, std::ssize(frames)) - buckets_.begin();
    const std::lock_guard lock(stream_mutex_);
    for (const Frame& frame : frames) {
      if (frame.ready != nullptr) {
        stream_.wait(*frame.ready);
      }
    }
    slot.recordings[bucket].replay(stream_);
    stream_.record(slot.done);
  }

  DetectionPlan plan_;
  CudaEngine engine_;
  std::vector<int> buckets_;
  GpuSampler sampler_;
  GpuBoxDecoder decoder_;
  GpuClock clock_;
  cuda::Stream stream_;
  std::mutex stream_mutex_;
  std::array<Slot, kCudaSlots> slots_;
};

}  // namespace

std::unique_ptr<Detector> make_cuda_detector(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                             DetectionPlan plan, CudaOptions options) {
  options.native_ports = true;
  return std::make_unique<CudaDetector>(gpu, std::move(graph), std::move(plan), options);
}

}  // namespace framejet
