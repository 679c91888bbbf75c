#include "vision/gpu_box_decoder.hpp"

#include "core/layout.hpp"
#include "vision/device_code.hpp"

namespace framejet {

cuda::Source box_decoder_source() {
  return {"#include \"vision/boxes_kernel.cuh\"\n", vision_device_headers()};
}

GpuBoxDecoder::GpuBoxDecoder(std::shared_ptr<cuda::Gpu> gpu, BoxRules rules, int max_batch)
    : gpu_(std::move(gpu)),
      rules_(std::move(rules)),
      max_batch_(max_batch),
      wanted_(gpu_, rules_.wanted.size()),
      keys_(gpu_, max_batch_ * rules_.head.rows * sizeof(unsigned)),
      candidates_(gpu_, max_batch_ * rules_.head.rows * sizeof(boxes::Candidate)) {
  const std::string code = machine_code(box_decoder_source(), *gpu_);
  decode_rows_ = {gpu_, code, "decode_rows"};
  select_boxes_ = {gpu_, code, "select_boxes"};
  cuda::Stream stream(gpu_);
  stream.copy(wanted_.data(), rules_.wanted.data(), rules_.wanted.size());
  stream.synchronize();
}

// The results are a count for each item, and then room for max_objects boxes for each.
cuda::PinnedBuffer GpuBoxDecoder::make_results() const {
  return {gpu_, max_batch_ * (sizeof(int) + rules_.max_objects * sizeof(boxes::Candidate))};
}

boxes::Candidate* GpuBoxDecoder::first_box(const cuda::PinnedBuffer& results) const {
  return reinterpret_cast<boxes::Candidate*>(results.data() + max_batch_ * sizeof(int));
}

std::span<const boxes::Candidate> GpuBoxDecoder::boxes_of(const cuda::PinnedBuffer& results,
                                                          int item) const {
  const std::size_t count = reinterpret_cast<const int*>(results.data())[item];
  return {first_box(results) + item * rules_.max_objects, count};
}

void GpuBoxDecoder::enqueue(cuda::Stream& stream, std::span<const DeviceOutput> outputs, int batch,
                            const cuda::PinnedBuffer& results) const {
  constexpr unsigned kRowsPerBlock = 128;
  const boxes::Head& head = rules_.head;
  const DeviceOutput& box = outputs[head.box.output];
  const DeviceOutput& scores = outputs[head.scores.output];
  const DeviceOutput& labels = outputs[head.labels.output];
  const std::int64_t label_bytes = head.labels.type == boxes::LabelType::kInt64 ? 8 : 4;
  const auto items = static_cast<unsigned>(batch);
  const auto blocks = static_cast<unsigned>(divide_up(head.rows, kRowsPerBlock));
  decode_rows_.launch(stream, {.blocks = {blocks, items, 1}, .threads = {kRowsPerBlock, 1, 1}},
                      head, box.data, box.item_stride, scores.data, scores.item_stride, labels.data,
                      labels.item_stride * label_bytes, rules_.least_score, wanted_.data(),
                      keys_.data(), candidates_.data());
  select_boxes_.launch(stream, {.blocks = {items, 1, 1}, .threads = {boxes::kSelectThreads, 1, 1}},
                       head.rows, keys_.data(), candidates_.data(), rules_.iou, rules_.max_objects,
                       results.data(), first_box(results));
}

}  // namespace framejet
