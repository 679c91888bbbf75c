#include "engine/cuda/linker.hpp"

#include <algorithm>
#include <atomic>
#include <random>
#include <utility>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/timing/progress.hpp"
#include "base/timing/stopwatch.hpp"
#include "cuda/nvrtc.hpp"

namespace framejet {
namespace {

class DeviceTables {
 public:
  DeviceTables(std::span<const Tactic* const> tactics, cuda::Stream& stream,
               std::int64_t room_bytes) {
    std::vector<std::pair<const Table*, std::int64_t*>> jobs;
    for (const Tactic* tactic : tactics) {
      for (const auto& slot : tactic->slots) {
        const auto* table = std::get_if<Table>(&slot);
        if (table != nullptr && !offsets_.contains(table->name)) {
          jobs.emplace_back(table, &offsets_[table->name]);
        }
      }
    }
    std::vector<Tensor> contents(jobs.size());
    parallel_for(std::ssize(jobs), [&](std::int64_t i) { contents[i] = jobs[i].first->make(); });

    constexpr std::int64_t kAlignment = 256;  // The same as a separate allocation's.
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      *jobs[i].second = bytes;
      bytes += round_up(std::ssize(contents[i].bytes()), kAlignment);
    }
    if (bytes > room_bytes) {
      throw TablesTooLarge(bytes);
    }
    memory_ = std::make_shared<cuda::DeviceBuffer>(stream.gpu(), bytes);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const std::span<const std::byte> content = contents[i].bytes();
      stream.copy(memory_->data() + *jobs[i].second, content.data(), content.size());
    }
    stream.synchronize();
  }

  const std::shared_ptr<const cuda::DeviceBuffer>& memory() const { return memory_; }
  const std::byte* address(const Table& table) const {
    return memory_->data() + offsets_.at(table.name);
  }

 private:
  std::map<std::string, std::int64_t> offsets_;
  std::shared_ptr<const cuda::DeviceBuffer> memory_;
};

}  // namespace

void Launch::enqueue(cuda::Stream& stream, int batch, bool may_start_early,
                     bool runs_backwards) const {
  if (batch >= min_library_batch) {
    library_call.enqueue(stream);
    return;
  }
  cuda::Grid grid = tactic.grid(batch);
  grid.starts_early = may_start_early && !starts_late;
  KernelArguments with_batch = arguments;
  with_batch.batch = batch;
  with_batch.runs_backwards = runs_backwards;
  if (maps.empty()) {
    kernel->launch(stream, grid, with_batch);
  } else {
    kernel->launch(stream, grid, with_batch, *maps.data());  // The driver copies them all.
  }
}

double time_launch_ms(const Launch& launch, cuda::Stream& stream, int batch, bool starts_early) {
  // A CUDA graph keeps the host's launch overhead out of a short kernel's time.
  constexpr int kLaunches = 12;
  const cuda::CudaGraph cuda_graph(stream, [&] {
    for (int i = 0; i < kLaunches; ++i) {
      launch.enqueue(stream, batch, starts_early && i > 0);
    }
  });
  std::vector<cuda::Event> marks(3);
  for (cuda::Event& mark : marks) {
    mark = cuda::Event(stream.gpu(), cuda::Event::Kind::kTimed);
  }
  for (const cuda::Event& mark : marks) {
    cuda_graph.replay(stream);
    stream.record(mark);
  }
  return std::min(marks[1].ms_since(marks[0]), marks[2].ms_since(marks[1])) / kLaunches;
}

void fill_with_noise(cuda::Stream& stream, const cuda::DeviceBuffer& memory) {
  std::vector<Half> noise(1 << 15);
  std::minstd_rand generator;
  std::uniform_real_distribution<float> distribution(-1, 1);
  std::ranges::generate(noise, [&] { return Half(distribution(generator)); });

  std::size_t filled = std::min(noise.size() * sizeof(Half), memory.size());
  stream.copy(memory.data(), noise.data(), filled);
  for (; filled < memory.size(); filled *= 2) {
    stream.copy(memory.data() + filled, memory.data(), std::min(filled, memory.size() - filled));
  }
  stream.synchronize();
}

void Linker::compile(std::span<const Tactic* const> tactics) {
  std::vector<std::pair<cuda::Source, Compiled*>> jobs;
  for (const Tactic* tactic : tactics) {
    cuda::Source source = tactic->source();
    if (const auto [entry, is_new] = kernels_.try_emplace(source.text); is_new) {
      jobs.emplace_back(std::move(source), &entry->second);
    }
  }
  if (jobs.empty()) {
    return;
  }
  // The longest sources compile slowest. They start first, so that no core idles at the end.
  std::ranges::stable_sort(jobs, std::greater(),
                           [](const auto& job) { return job.first.text.size(); });
  const Stopwatch stopwatch;
  ProgressBar bar("compiling kernels");
  std::atomic<int> done = 0;
  parallel_for(std::ssize(jobs), [&](std::int64_t i) {
    const cuda::Gpu& gpu = *stream_.gpu();
    const auto& [source, compiled] = jobs[i];
    compiled->key = cuda::compile_key(source, gpu.info());
    compiled->code = cuda::compile(source, gpu.info(), gpu.code_cache());
    const int count = ++done;
    bar.update(1.0 * count / std::ssize(jobs), fmt::format("{} of {}", count, jobs.size()));
  });
  log::debug("compiled or found {} kernels in {:.2f} s", jobs.size(), stopwatch.seconds());
}

std::vector<Launch> Linker::link(std::span<const Tactic* const> tactics) {
  const DeviceTables tables(tactics, stream_, table_room_bytes_);
  std::vector<Launch> launches;
  launches.reserve(tactics.size());
  for (const Tactic* tactic : tactics) {
    Launch& launch = launches.emplace_back(Launch{*tactic, load(*tactic), tables.memory()});
    launch.tactic.slots.clear();
    for (std::size_t i = 0; i < tactic->slots.size(); ++i) {
      const auto* table = std::get_if<Table>(&tactic->slots[i]);
      launch.arguments.addresses[i] =
          table != nullptr ? tables.address(*table) : address(std::get<ValueId>(tactic->slots[i]));
    }
    for (const cuda::TensorDescriptor& descriptor : tactic->descriptors) {
      launch.maps.push_back(cuda::make_tensor_map(
          *stream_.gpu(), descriptor, launch.arguments.addresses[launch.maps.size()], capacity_));
    }
    // A persistent cluster that did not fit would start only when all the others had ended.
    if (tactic->cluster_blocks > 1 && tactic->max_blocks < INT32_MAX) {
      launch.tactic.max_blocks = std::clamp<std::int64_t>(
          launch.kernel->resident_clusters(tactic->grid(1)), 1, tactic->max_blocks);
    }
  }
  return launches;
}

void Linker::reserve(Launch& launch, int shared_bytes) {
  launch.tactic.shared_bytes = std::max(launch.tactic.shared_bytes, shared_bytes);
  launch.kernel = load(launch.tactic);
}

void Linker::keep_loaded_kernels() const {
  const auto is_loaded = [](const auto& entry) { return !entry.second.expired(); };
  for (const auto& [source, compiled] : kernels_) {
    if (std::ranges::any_of(compiled.loaded, is_loaded)) {
      stream_.gpu()->code_cache().keep(compiled.key, compiled.code);
    }
  }
}

std::shared_ptr<const cuda::Kernel> Linker::load(const Tactic& tactic) {
  Compiled& compiled = kernels_.at(tactic.source().text);
  std::shared_ptr<const cuda::Kernel> kernel = compiled.loaded[tactic.shared_bytes].lock();
  if (!kernel) {
    kernel = std::make_shared<cuda::Kernel>(stream_.gpu(), compiled.code, tactic.kernel.c_str(),
                                            tactic.shared_bytes);
    compiled.loaded[tactic.shared_bytes] = kernel;
  }
  return kernel;
}

}  // namespace framejet
