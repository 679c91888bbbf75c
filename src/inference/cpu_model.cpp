#include "core/stopwatch.hpp"
#include "engine/backend.hpp"
#include "inference/device_models.hpp"

namespace framejet {
namespace {

/// Batches gain nothing on a CPU: it is kept busy by frames side by side, one in each slot.
class CpuModel final : public StageModel {
 public:
  CpuModel(std::unique_ptr<Backend> backend, DetectionPlan plan)
      : backend_(std::move(backend)), plan_(std::move(plan)) {
    const TensorType& declared = plan_.port.type;
    const DataType element = is_float(declared.element) ? DataType::kFloat32 : declared.element;
    for (int slot = 0; slot < backend_->concurrency(); ++slot) {
      Item& item = inputs_.emplace_back(1 + plan_.fixed_inputs.size());
      item[plan_.picture_input] = Tensor({element, declared.shape});
      for (const auto& [index, value] : plan_.fixed_inputs) {
        item[index] = value;
      }
    }
  }

  AnsweredBatch answer(int slot, std::span<const Question> questions) override {
    Item& input = inputs_[slot];
    AnsweredBatch batch;
    for (const Question& question : questions) {
      const Stopwatch sampling;
      sample(question.region, plan_.port, plan_.preprocessing, input[plan_.picture_input]);
      batch.sample_seconds += sampling.seconds();

      const Stopwatch inference;
      const std::vector<Item> outputs = backend_->run({&input, 1});
      batch.infer_seconds += inference.seconds();

      const Stopwatch decoding;
      batch.answers.push_back({to_detections(decode_boxes(plan_.rules, outputs[0]))});
      batch.decode_seconds += decoding.seconds();
    }
    return batch;
  }

  int slots() const override { return static_cast<int>(inputs_.size()); }
  int max_batch() const override { return 1; }

 private:
  std::unique_ptr<Backend> backend_;
  DetectionPlan plan_;
  std::vector<Item> inputs_;  ///< One for each slot.
};

}  // namespace

std::unique_ptr<StageModel> make_cpu_model(Graph graph, DetectionPlan plan,
                                           const EngineOptions& options) {
  std::unique_ptr<Backend> backend = options.device.kind == Device::Kind::kReference
                                         ? make_reference_backend(std::move(graph))
                                         : make_cpu_backend(graph, CpuGoal::kThroughput);
  return std::make_unique<CpuModel>(std::move(backend), std::move(plan));
}

}  // namespace framejet
