#include "inference/cuda_runner.hpp"
#include "inference/device_models.hpp"
#include "vision/gpu_box_decoder.hpp"
#include "vision/gpu_sampler.hpp"

namespace framejet {
namespace {

class CudaModel final : public StageModel {
 public:
  CudaModel(const ModelPlacement& placement, Graph graph, DetectionPlan plan,
            const CudaOptions& options)
      : plan_(std::move(plan)),
        runner_(placement.gpu, std::move(graph), options, placement.is_background),
        sampler_(placement.gpu, plan_.port, picture().layout, plan_.preprocessing,
                 runner_.max_batch()),
        decoder_(placement.gpu, plan_.rules, runner_.max_batch()) {
    for (const auto& [input, value] : plan_.fixed_inputs) {
      runner_.fix_input(input, value);
    }
    for (Slot& slot : slots_) {
      slot = {sampler_.make_table(), decoder_.make_results()};
    }
    std::vector<DeviceOutput> outputs;
    for (const Binding& output : runner_.engine().outputs()) {
      outputs.push_back({output.data, output.layout.item_stride});
    }
    runner_.record(
        [&](cuda::Stream& stream, int slot, int batch) {
          sampler_.enqueue(stream, slots_[slot].table, batch, picture().data);
        },
        [&](cuda::Stream& stream, int slot, int batch) {
          decoder_.enqueue(stream, outputs, batch, slots_[slot].results);
        });
  }

  AnsweredBatch answer(int slot, std::span<const Question> questions) override {
    std::vector<Region> regions;
    regions.reserve(questions.size());
    for (const Question& question : questions) {
      regions.push_back(question.region);
    }
    sampler_.fill_table(slots_[slot].table, regions);
    AnsweredBatch batch = runner_.run(slot, questions);
    for (int item = 0; item < std::ssize(questions); ++item) {
      const auto found = decoder_.boxes_of(slots_[slot].results, item);
      batch.answers.push_back({to_detections(found)});
      batch.bytes_to_host += static_cast<std::int64_t>(sizeof(int) + found.size_bytes());
    }
    return batch;
  }

  int slots() const override { return CudaRunner::kSlots; }
  int max_batch() const override { return runner_.max_batch(); }

 private:
  struct Slot {
    cuda::PinnedBuffer table;
    cuda::PinnedBuffer results;
  };

  const Binding& picture() const { return runner_.engine().inputs()[plan_.picture_input]; }

  DetectionPlan plan_;
  CudaRunner runner_;
  GpuSampler sampler_;
  GpuBoxDecoder decoder_;
  std::array<Slot, CudaRunner::kSlots> slots_;
};

}  // namespace

std::unique_ptr<StageModel> make_cuda_model(const ModelPlacement& placement, Graph graph,
                                            DetectionPlan plan, const CudaOptions& options) {
  return std::make_unique<CudaModel>(placement, std::move(graph), std::move(plan), options);
}

}  // namespace framejet
