#include "compiler/kernels/pointwise/score_gate.cuh"
#include "inference/cuda_runner.hpp"
#include "inference/device_models.hpp"
#include "inference/overflow_retry.hpp"
#include "preprocess/gpu_sampler.hpp"
#include "tasks/gpu_decoder.hpp"

namespace framejet {
namespace {

/// What lets through every row that could become a box, if the engine can apply it.
std::optional<ScoreGate> gate_for(const Decoding& decoding, const CudaEngine& engine) {
  const auto* rules = std::get_if<BoxRules>(&decoding);
  const std::optional<int> axis = engine.gated_axis();
  if (rules == nullptr || !axis) {
    return std::nullopt;
  }
  const boxes::Head& head = rules->head;
  const Layout& output = engine.outputs()[0].layout;
  const int first_column = head.scores.first / head.scores.stride;
  const bool has_objectness = head.scoring == boxes::Scoring::kObjectness;
  if (head.rows != output.shape[*axis] || head.scores.row_stride != output.strides[*axis] ||
      first_column < ScoreGate::kBoxColumns ||
      (!has_objectness && head.scoring != boxes::Scoring::kProbabilities)) {
    return std::nullopt;
  }
  return ScoreGate{first_column, has_objectness ? 1 : head.classes, rules->min_score};
}

class CudaModel final : public StageModel {
 public:
  CudaModel(const ModelPlacement& placement, Graph graph, StagePlan plan,
            const CudaOptions& options)
      : plan_(std::move(plan)),
        ports_(graph.outputs),
        runner_(placement, std::move(graph), options),
        sampler_(placement.gpu, plan_.port, picture().layout, plan_.preprocessing,
                 runner_.max_batch()),
        gate_(gate_for(plan_.decoding, runner_.engine())) {
    if (gate_) {
      const std::size_t rows = std::get<BoxRules>(plan_.decoding).head.rows;
      passed_rows_ = {placement.gpu, rows * runner_.max_batch()};
      gate_->passed = reinterpret_cast<unsigned char*>(passed_rows_.data());
    }
    decoder_ = make_decoder(placement.gpu);
    for (const auto& [input, value] : plan_.fixed_inputs) {
      runner_.fix_input(input, value);
    }
    for (Slot& slot : slots_) {
      slot = {sampler_.make_table(), decoder_->make_results()};
    }
    runner_.capture(
        [&](cuda::Stream& stream, int slot, int batch) {
          sampler_.enqueue(stream, slots_[slot].table, batch, picture().data);
        },
        [&](cuda::Stream& stream, int slot, int batch) {
          decoder_->enqueue(stream, batch, slots_[slot].results);
        },
        gate_ ? &*gate_ : nullptr);
  }

  BatchResult infer(int slot, std::span<const InferenceRequest> requests) override {
    std::vector<Region> regions;
    regions.reserve(requests.size());
    for (const InferenceRequest& request : requests) {
      regions.push_back(request.region);
    }
    sampler_.fill_table(slots_[slot].table, regions);
    BatchResult batch = runner_.run(slot, requests);

    const cuda::PinnedBuffer& results = slots_[slot].results;
    batch.results.reserve(requests.size());
    for (int item = 0; item < std::ssize(requests); ++item) {
      batch.results.push_back(answer_of(decoder_->read(results, item)));
    }
    batch.bytes_to_host += decoder_->bytes_written(results, runner_.batch_for(requests.size()));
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

  std::unique_ptr<GpuDecoder> make_decoder(const std::shared_ptr<cuda::Gpu>& gpu) const {
    std::vector<DeviceOutput> outputs;
    outputs.reserve(ports_.size());
    for (const Binding& output : runner_.engine().outputs()) {
      const Layout& layout = output.layout;
      outputs.push_back({output.data,
                         layout.item_stride,
                         {layout.element, layout.shape},
                         gate_ ? gate_->passed : nullptr});
    }
    return make_gpu_decoder(
        gpu, plan_.decoding, std::move(outputs), runner_.max_batch(),
        [this](std::vector<Tensor> all) { return visible_outputs(ports_, std::move(all)); });
  }

  StagePlan plan_;
  std::vector<Port> ports_;  ///< The outputs.
  CudaRunner runner_;
  GpuSampler sampler_;
  std::optional<ScoreGate> gate_;
  cuda::DeviceBuffer passed_rows_;
  std::unique_ptr<GpuDecoder> decoder_;
  std::array<Slot, CudaRunner::kSlots> slots_;
};

}  // namespace

std::unique_ptr<StageModel> make_cuda_model(const ModelPlacement& placement, Graph graph,
                                            StagePlan plan, const CudaOptions& options) {
  return with_overflow_retry(
      placement, std::move(graph), options,
      [placement, plan = std::move(plan)](Graph network, const CudaOptions& chosen) {
        return std::make_unique<CudaModel>(placement, std::move(network), plan, chosen);
      });
}

}  // namespace framejet
