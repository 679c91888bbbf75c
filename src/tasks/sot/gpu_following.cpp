#include "tasks/sot/gpu_following.hpp"

#include "preprocess/device_code.hpp"

namespace framejet {

cuda::Source sot_kernels() {
  return {"#include \"tasks/sot/search_kernel.cuh\"\n", tasks_device_headers()};
}

GpuFollowing::GpuFollowing(const std::shared_ptr<cuda::Gpu>& gpu, const SotPlan& plan,
                           const Input& templates, const Input& searches, int max_batch)
    : params_(plan.params),
      template_{{gpu, plan.template_window.port, templates.layout, plan.preprocessing, max_batch},
                plan.template_window.port.size.width,
                templates.data},
      search_{{gpu, plan.search_window.port, searches.layout, plan.preprocessing, max_batch},
              plan.search_window.port.size.width,
              searches.data},
      template_bytes_(
          static_cast<int>(templates.layout.item_stride * size_bytes(templates.layout.element))),
      commands_(gpu, max_batch * sizeof(sot::Command)) {
  const std::string code = machine_code(sot_kernels(), *gpu);
  place_windows_ = {gpu, code, "place_windows"};
  exchange_templates_ = {gpu, code, "exchange_templates"};
  update_targets_ = {gpu, code, "update_targets"};
}

// Every item takes the same steps, so one recording serves targets that start and those that go on.
// The window that an item has no use for is all padding, which reads no pixels.
void GpuFollowing::enqueue_windows(cuda::Stream& stream, const sot::Command* commands,
                                   int batch) const {
  constexpr unsigned kCopyThreads = 256;
  constexpr std::int64_t kBytesPerBlock = std::int64_t{16} * kCopyThreads;
  const auto items = static_cast<unsigned>(batch);
  place_windows_.launch(stream, {.blocks = {items, 1, 1}}, params_, commands, commands_.data(),
                        template_.sampler.jobs(), template_.side, search_.sampler.jobs(),
                        search_.side);
  template_.sampler.enqueue(stream, batch, template_.input);
  const auto blocks = static_cast<unsigned>(divide_up(template_bytes_, kBytesPerBlock));
  exchange_templates_.launch(stream,
                             {.blocks = {items, blocks, 1}, .threads = {kCopyThreads, 1, 1}},
                             commands_.data(), template_.input, template_bytes_);
  search_.sampler.enqueue(stream, batch, search_.input);
}

void GpuFollowing::enqueue_updates(cuda::Stream& stream, const sot::Maps& maps, int batch,
                                   sot::Result* results) const {
  update_targets_.launch(stream,
                         {.blocks = {static_cast<unsigned>(batch), 1, 1}, .threads = {32, 1, 1}},
                         params_, commands_.data(), maps, results);
}

}  // namespace framejet
