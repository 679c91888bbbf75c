#include "tasks/gpu_decoder.hpp"

#include <algorithm>

#include "base/tensor/layout.hpp"
#include "cuda/kernel.hpp"
#include "preprocess/device_code.hpp"

namespace framejet {
namespace {

using SharedGpu = std::shared_ptr<cuda::Gpu>;

/// Its address is null if there are no flags.
cuda::DeviceBuffer upload_flags(const SharedGpu& gpu, std::span<const unsigned char> flags) {
  if (flags.empty()) {
    return {};
  }
  cuda::DeviceBuffer memory(gpu, flags.size());
  cuda::Stream stream(gpu);
  stream.copy(memory.data(), flags.data(), flags.size());
  stream.synchronize();
  return memory;
}

/// The results are a count for each item, room for max_objects boxes for each, and then room for
/// those boxes' keypoints.
class GpuBoxDecoder final : public GpuDecoder {
 public:
  GpuBoxDecoder(SharedGpu gpu, BoxRules rules, std::vector<DeviceOutput> outputs, int max_batch)
      : gpu_(std::move(gpu)),
        rules_(std::move(rules)),
        outputs_(std::move(outputs)),
        max_batch_(max_batch),
        wanted_(upload_flags(gpu_, rules_.wanted)),
        keys_(gpu_, max_batch_ * rules_.head.rows * sizeof(unsigned)),
        candidates_(gpu_, max_batch_ * rules_.head.rows * sizeof(boxes::Candidate)) {
    const std::string code = machine_code(decoder_source(), *gpu_);
    read_rows_ = {gpu_, code, "read_rows"};
    nms_ = {gpu_, code, "nms"};
  }

  cuda::PinnedBuffer make_results() const override {
    return {gpu_, max_batch_ * item_bytes(rules_.max_objects)};
  }

  void enqueue(cuda::Stream& stream, int batch, const cuda::PinnedBuffer& results) const override {
    constexpr unsigned kRowsPerBlock = 128;
    const boxes::Head& head = rules_.head;
    const DeviceOutput& box = outputs_[head.box.output];
    const DeviceOutput& scores = outputs_[head.scores.output];
    const DeviceOutput& labels = outputs_[head.labels.output];
    const auto items = static_cast<unsigned>(batch);
    const auto blocks = static_cast<unsigned>(divide_up(head.rows, kRowsPerBlock));
    read_rows_.launch(stream, {.blocks = {blocks, items, 1}, .threads = {kRowsPerBlock, 1, 1}},
                      head, box.data, box.item_stride, scores.data, scores.item_stride, labels.data,
                      labels.item_stride * size_bytes(labels.type.element), rules_.min_score,
                      wanted_.data(), box.filled_rows, keys_.data(), candidates_.data());
    nms_.launch(stream, {.blocks = {items, 1, 1}, .threads = {boxes::kNmsThreads, 1, 1}}, head,
                box.data, box.item_stride, keys_.data(), candidates_.data(), rules_.iou,
                rules_.max_objects, results.data(), boxes_of(results, 0), landmarks_of(results, 0));
  }

  Decoded read(const cuda::PinnedBuffer& results, int item) const override {
    const std::size_t count = count_of(results, item);
    return {to_detections({boxes_of(results, item), count},
                          {landmarks_of(results, item), count * rules_.head.keypoints.count})};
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
    return sizeof(int) + count * (sizeof(boxes::Candidate) +
                                  rules_.head.keypoints.count * sizeof(boxes::Landmark));
  }

  static int count_of(const cuda::PinnedBuffer& results, int item) {
    return reinterpret_cast<const int*>(results.data())[item];
  }

  boxes::Candidate* boxes_of(const cuda::PinnedBuffer& results, std::size_t item) const {
    return reinterpret_cast<boxes::Candidate*>(results.data() + max_batch_ * sizeof(int)) +
           item * rules_.max_objects;
  }

  boxes::Landmark* landmarks_of(const cuda::PinnedBuffer& results, std::size_t item) const {
    return reinterpret_cast<boxes::Landmark*>(boxes_of(results, max_batch_)) +
           item * rules_.max_objects * rules_.head.keypoints.count;
  }

  SharedGpu gpu_;
  BoxRules rules_;
  std::vector<DeviceOutput> outputs_;
  std::size_t max_batch_;
  cuda::DeviceBuffer wanted_;
  cuda::DeviceBuffer keys_;
  cuda::DeviceBuffer candidates_;
  cuda::Kernel read_rows_;
  cuda::Kernel nms_;
};

class GpuPeakDecoder final : public GpuDecoder {
 public:
  GpuPeakDecoder(SharedGpu gpu, PeakRules rules, std::span<const DeviceOutput> outputs,
                 int max_batch)
      : gpu_(std::move(gpu)),
        rules_(std::move(rules)),
        output_(outputs[rules_.head.values.output]),
        max_batch_(max_batch),
        wanted_(upload_flags(gpu_, rules_.wanted_values())),
        find_peaks_(gpu_, machine_code(decoder_source(), *gpu_), "find_peaks") {}

  cuda::PinnedBuffer make_results() const override { return {gpu_, max_batch_ * item_bytes()}; }

  void enqueue(cuda::Stream& stream, int batch, const cuda::PinnedBuffer& results) const override {
    constexpr int kWarp = 32;
    constexpr int kValuesPerThread = 8;
    const peaks::Head& head = rules_.head;
    const auto threads = static_cast<unsigned>(std::min<std::int64_t>(
        round_up(divide_up(head.length, kValuesPerThread), kWarp), peaks::kMaxRowThreads));
    find_peaks_.launch(
        stream,
        {.blocks = {static_cast<unsigned>(head.rows), static_cast<unsigned>(batch), 1},
         .threads = {threads, 1, 1}},
        head, output_.data, output_.item_stride, wanted_.data(), results.data());
  }

  Decoded read(const cuda::PinnedBuffer& results, int item) const override {
    const auto* first = reinterpret_cast<const peaks::Peak*>(results.data() + item * item_bytes());
    return {.attribute = read_peaks(rules_, {first, first + rules_.head.rows})};
  }

  std::int64_t bytes_written(const cuda::PinnedBuffer& /*results*/, int batch) const override {
    return static_cast<std::int64_t>(batch * item_bytes());
  }

 private:
  std::size_t item_bytes() const { return rules_.head.rows * sizeof(peaks::Peak); }

  SharedGpu gpu_;
  PeakRules rules_;
  DeviceOutput output_;
  std::size_t max_batch_;
  cuda::DeviceBuffer wanted_;
  cuda::Kernel find_peaks_;
};

/// For outputs that are wanted whole. The results are one output's items after another's.
class CopyingDecoder final : public GpuDecoder {
 public:
  CopyingDecoder(SharedGpu gpu, Decoding decoding, std::vector<DeviceOutput> outputs, int max_batch,
                 ShowOutputs show)
      : gpu_(std::move(gpu)),
        decoding_(std::move(decoding)),
        outputs_(std::move(outputs)),
        max_batch_(max_batch),
        show_(std::move(show)) {}

  cuda::PinnedBuffer make_results() const override {
    return {gpu_, static_cast<std::size_t>(bytes_of_all(max_batch_))};
  }

  void enqueue(cuda::Stream& stream, int batch, const cuda::PinnedBuffer& results) const override {
    std::byte* to = results.data();
    for (const DeviceOutput& output : outputs_) {
      stream.copy(to, output.data, bytes_of(output, batch));
      to += bytes_of(output, max_batch_);
    }
  }

  Decoded read(const cuda::PinnedBuffer& results, int item) const override {
    std::vector<Tensor> tensors;
    tensors.reserve(outputs_.size());
    const std::byte* from = results.data();
    for (const DeviceOutput& output : outputs_) {
      const std::byte* end = from + bytes_of(output, item + 1);
      tensors.push_back(Tensor::from_bytes(output.type, {end - bytes_of(output, 1), end}));
      from += bytes_of(output, max_batch_);
    }
    return decode(decoding_, show_(std::move(tensors)));
  }

  std::int64_t bytes_written(const cuda::PinnedBuffer& /*results*/, int batch) const override {
    return bytes_of_all(batch);
  }

 private:
  /// Up to the end of the last item.
  static std::int64_t bytes_of(const DeviceOutput& output, int batch) {
    return ((batch - 1) * output.item_stride + element_count(output.type.shape)) *
           size_bytes(output.type.element);
  }

  std::int64_t bytes_of_all(int batch) const {
    std::int64_t bytes = 0;
    for (const DeviceOutput& output : outputs_) {
      bytes += bytes_of(output, batch);
    }
    return bytes;
  }

  SharedGpu gpu_;
  Decoding decoding_;
  std::vector<DeviceOutput> outputs_;
  int max_batch_;
  ShowOutputs show_;
};

}  // namespace

cuda::Source decoder_source() {
  return {
      "#include \"tasks/detect/nms_kernel.cuh\"\n#include \"tasks/classify/peaks_kernel.cuh\"\n",
      tasks_device_headers()};
}

std::unique_ptr<GpuDecoder> make_gpu_decoder(const SharedGpu& gpu, const Decoding& decoding,
                                             std::vector<DeviceOutput> outputs, int max_batch,
                                             ShowOutputs show) {
  if (const auto* rules = std::get_if<BoxRules>(&decoding)) {
    return std::make_unique<GpuBoxDecoder>(gpu, *rules, std::move(outputs), max_batch);
  }
  if (const auto* rules = std::get_if<PeakRules>(&decoding)) {
    return std::make_unique<GpuPeakDecoder>(gpu, *rules, outputs, max_batch);
  }
  if (const auto* rules = std::get_if<EmbeddingRules>(&decoding)) {
    return std::make_unique<CopyingDecoder>(
        gpu, EmbeddingRules{0}, std::vector{outputs[rules->output]}, max_batch, std::identity());
  }
  return std::make_unique<CopyingDecoder>(gpu, decoding, std::move(outputs), max_batch,
                                          std::move(show));
}

}  // namespace framejet
