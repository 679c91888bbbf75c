#include "cuda/kernel.hpp"

namespace framejet::cuda {

Kernel::Kernel(std::shared_ptr<Gpu> gpu, const std::string& code, const char* name,
               int shared_bytes)
    : module_(std::move(gpu), "load a kernel",
              [&](CUmod_st** module) { return driver().load_module(module, code.data()); }),
      shared_bytes_(shared_bytes) {
  const ContextScope current(*module_.gpu());
  check(driver().get_function(&function_, module_.get(), name), "find a kernel");
  check(driver().set_function_attribute(function_, FunctionAttribute::kMaxDynamicSharedBytes,
                                        shared_bytes),
        "reserve a kernel's shared memory");
}

LaunchConfig Kernel::configure(const Grid& grid, Attributes& attributes) const {
  unsigned count = 0;
  if (grid.starts_early && module_.gpu()->info().traits().has_dependent_launch) {
    attributes[count++] = {LaunchAttribute::kDependentLaunch, {1}};
  }
  if (grid.cluster_blocks > 1) {
    attributes[count++] = {LaunchAttribute::kClusterBlocks, {grid.cluster_blocks, 1, 1}};
  }
  return {
      .grid = {grid.blocks[0], grid.blocks[1], grid.blocks[2]},
      .block = {grid.threads[0], grid.threads[1], grid.threads[2]},
      .shared_bytes = static_cast<unsigned>(shared_bytes_),
      .attributes = attributes.data(),
      .attribute_count = count,
  };
}

int Kernel::resident_clusters(const Grid& grid) const {
  Attributes attributes;
  const LaunchConfig config = configure(grid, attributes);
  int clusters = 0;
  const ContextScope current(*module_.gpu());
  check(driver().count_clusters(&clusters, function_, &config), "count a kernel's clusters");
  return clusters;
}

void Kernel::launch_with(Stream& stream, const Grid& grid, void** arguments) const {
  Attributes attributes;
  LaunchConfig config = configure(grid, attributes);
  config.stream = stream.get();
  const ContextScope current(*module_.gpu());
  check(driver().launch(&config, function_, arguments, nullptr), "launch a kernel");
}

}  // namespace framejet::cuda
