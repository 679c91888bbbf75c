#include "tasks/detect/nms.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "base/tensor/layout.hpp"
#include "compiler/kernels/pointwise/score_gate.cuh"
#include "cuda/kernel.hpp"
#include "cuda/machine_code.hpp"

namespace framejet {

std::span<const cuda::Header> tasks_device_headers();
namespace {

using boxes::Candidate;

/// `landmarks` holds the same number of points for each box.
std::vector<Detection> to_detections(std::span<const Candidate> found,
                                     std::span<const boxes::Landmark> landmarks) {
  std::vector<Detection> detections(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Candidate& one = found[i];
    const std::size_t each = landmarks.size() / found.size();
    detections[i] = {{one.x1, one.y1, one.x2, one.y2}, one.score, one.class_id};
    detections[i].keypoints.reserve(each);
    for (const boxes::Landmark& landmark : landmarks.subspan(i * each, each)) {
      detections[i].keypoints.push_back({landmark.x, landmark.y, landmark.score});
    }
  }
  return detections;
}

/// The score test by which the engine skips rows below `min_score`, if it can for this head.
std::optional<ScoreGate> gate_for(const boxes::Head& head, float min_score,
                                  const GpuOutputs& outputs) {
  const int first_column = head.scores.first / head.scores.stride;
  const bool has_objectness = head.scoring == boxes::Scoring::kObjectness;
  if (head.rows != outputs.gated_rows || head.scores.row_stride != outputs.gated_row_stride ||
      first_column < ScoreGate::kBoxColumns ||
      (!has_objectness && head.scoring != boxes::Scoring::kProbabilities)) {
    return std::nullopt;
  }
  return ScoreGate{first_column, has_objectness ? 1 : head.classes, min_score};
}

/// The results buffer holds each item's count, then room for each item's boxes, then for their
/// keypoints.
class GpuNms final : public GpuPostprocessor {
 public:
  GpuNms(const NmsPostprocessor& host, const ResultFilter& filter, GpuOutputs outputs)
      : head_(host.head(filter)),
        min_score_(filter.min_score),
        iou_(host.iou(filter)),
        max_objects_(std::min(filter.max_objects, boxes::kMaxCandidates)),
        outputs_(std::move(outputs)),
        max_batch_(outputs_.max_batch),
        gate_(gate_for(head_, min_score_, outputs_)),
        wanted_(upload_flags(outputs_.gpu, filter.wanted)),
        keys_(outputs_.gpu, max_batch_ * head_.rows * sizeof(unsigned)),
        candidates_(outputs_.gpu, max_batch_ * head_.rows * sizeof(Candidate)) {
    if (gate_) {
      passed_rows_ = {outputs_.gpu, max_batch_ * head_.rows};
      gate_->passed = reinterpret_cast<unsigned char*>(passed_rows_.data());
    }
    const std::string code = machine_code(nms_kernels(), *outputs_.gpu);
    read_rows_ = {outputs_.gpu, code, "read_rows"};
    nms_ = {outputs_.gpu, code, "nms"};
  }

  cuda::PinnedBuffer make_results() const override {
    return {outputs_.gpu, max_batch_ * item_bytes(max_objects_)};
  }

  void enqueue(cuda::Stream& stream, int batch, const cuda::PinnedBuffer& results) const override {
    constexpr unsigned kRowsPerBlock = 128;
    const DeviceOutput& box = outputs_.tensors[head_.box.output];
    const DeviceOutput& scores = outputs_.tensors[head_.scores.output];
    const DeviceOutput& labels = outputs_.tensors[head_.labels.output];
    const auto items = static_cast<unsigned>(batch);
    const auto blocks = static_cast<unsigned>(divide_up(head_.rows, kRowsPerBlock));
    read_rows_.launch(stream, {.blocks = {blocks, items, 1}, .threads = {kRowsPerBlock, 1, 1}},
                      head_, box.data, box.item_stride, scores.data, scores.item_stride,
                      labels.data, labels.item_stride * size_bytes(labels.type.element), min_score_,
                      wanted_.data(), passed_rows_.data(), keys_.data(), candidates_.data());
    nms_.launch(stream, {.blocks = {items, 1, 1}, .threads = {boxes::kNmsThreads, 1, 1}}, head_,
                box.data, box.item_stride, keys_.data(), candidates_.data(), iou_, max_objects_,
                results.data(), boxes_of(results, 0), landmarks_of(results, 0));
  }

  const ScoreGate* gate() const override { return gate_ ? &*gate_ : nullptr; }

  InferenceResult read(const cuda::PinnedBuffer& results, int item) const override {
    const std::size_t count = count_of(results, item);
    return {to_detections({boxes_of(results, item), count},
                          {landmarks_of(results, item), count * head_.keypoints.count})};
  }

  std::int64_t bytes_written(const cuda::PinnedBuffer& results, int batch) const override {
    std::size_t bytes = 0;
    for (int item = 0; item < batch; ++item) {
      bytes += item_bytes(count_of(results, item));
    }
    return static_cast<std::int64_t>(bytes);
  }

 private:
  std::size_t item_bytes(std::size_t count) const {
    return sizeof(int) +
           count * (sizeof(Candidate) + head_.keypoints.count * sizeof(boxes::Landmark));
  }

  static int count_of(const cuda::PinnedBuffer& results, int item) {
    return reinterpret_cast<const int*>(results.data())[item];
  }

  Candidate* boxes_of(const cuda::PinnedBuffer& results, std::size_t item) const {
    return reinterpret_cast<Candidate*>(results.data() + max_batch_ * sizeof(int)) +
           item * max_objects_;
  }

  boxes::Landmark* landmarks_of(const cuda::PinnedBuffer& results, std::size_t item) const {
    return reinterpret_cast<boxes::Landmark*>(boxes_of(results, max_batch_)) +
           item * max_objects_ * head_.keypoints.count;
  }

  boxes::Head head_;
  float min_score_;
  float iou_;
  int max_objects_;
  GpuOutputs outputs_;
  std::size_t max_batch_;
  std::optional<ScoreGate> gate_;
  cuda::DeviceBuffer passed_rows_;  ///< The gate's flag for each row. Null without a gate.
  cuda::DeviceBuffer wanted_;
  cuda::DeviceBuffer keys_;
  cuda::DeviceBuffer candidates_;
  cuda::Kernel read_rows_;
  cuda::Kernel nms_;
};

}  // namespace

InferenceResult NmsPostprocessor::run(const ResultFilter& filter,
                                      std::span<const Tensor> outputs) const {
  const boxes::Head head = this->head(filter);
  std::map<int, Tensor> widened;
  for (const int index : {head.box.output, head.scores.output, head.labels.output}) {
    const Tensor& output = outputs[index];
    if (!widened.contains(index)) {
      widened.emplace(index, is_float(output.element()) ? output.cast(DataType::kFloat32) : output);
    }
  }
  const boxes::Outputs values{widened.at(head.box.output).values<float>().data(),
                              widened.at(head.scores.output).values<float>().data(),
                              widened.at(head.labels.output).bytes().data()};

  std::vector<std::pair<Candidate, int>> candidates;  // With their rows.
  for (int row = 0; row < head.rows; ++row) {
    const Candidate found =
        boxes::read_row(head, values, row, filter.min_score, filter.wanted.data());
    if (found.class_id >= 0) {
      candidates.emplace_back(found, row);
    }
  }
  std::ranges::stable_sort(candidates, std::greater<>(),
                           [](const auto& one) { return one.first.score; });
  candidates.resize(std::min<std::size_t>(candidates.size(), boxes::kMaxCandidates));

  std::vector<Candidate> kept;
  std::vector<boxes::Landmark> landmarks;
  for (const auto& one : candidates) {
    const auto suppresses_it = [&](const Candidate& better) {
      return boxes::suppresses(head, better, one.first, iou(filter));
    };
    if (std::ssize(kept) < filter.max_objects && std::ranges::none_of(kept, suppresses_it)) {
      kept.push_back(one.first);
      for (int i = 0; i < head.keypoints.count; ++i) {
        landmarks.push_back(boxes::landmark_of(head, values.box, one.second, i));
      }
    }
  }
  return {to_detections(kept, landmarks)};
}

cuda::Source nms_kernels() {
  return {"#include \"tasks/detect/nms_kernel.cuh\"\n", tasks_device_headers()};
}

std::unique_ptr<GpuPostprocessor> NmsPostprocessor::on_gpu(const ResultFilter& filter,
                                                           GpuOutputs outputs) const {
  return std::make_unique<GpuNms>(*this, filter, std::move(outputs));
}

}  // namespace framejet
