#include "engine/cuda/linker.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/progress.hpp"
#include "core/stopwatch.hpp"
#include "cuda/compiler.hpp"

namespace framejet {

void Launch::enqueue(cuda::Stream& stream, int batch, bool starts_early) const {
  cuda::Grid grid = tactic.grid(batch);
  grid.starts_early = starts_early;
  KernelArguments with_batch = arguments;
  with_batch.batch = batch;
  kernel->launch(stream, grid, with_batch);
}

double time_launch_ms(const Launch& launch, cuda::Stream& stream, int batch, bool starts_early) {
  // Launched one by one, a short kernel would time the host.
  constexpr int kLaunches = 12;
  const cuda::Recording recording(stream, [&] {
    for (int i = 0; i < kLaunches; ++i) {
      launch.enqueue(stream, batch, starts_early && i > 0);
    }
  });
  std::vector<cuda::Event> marks(3);
  for (cuda::Event& mark : marks) {
    mark = cuda::Event(stream.gpu(), cuda::Event::Kind::kTimed);
  }
  for (const cuda::Event& mark : marks) {
    recording.replay(stream);
    stream.record(mark);
  }
  return std::min(marks[1].ms_since(marks[0]), marks[2].ms_since(marks[1])) / kLaunches;
}

void Linker::compile(std::span<const Tactic* const> tactics) {
  std::vector<std::pair<cuda::Source, Compiled*>> jobs;
  for (const Tactic* tactic : tactics) {
    cuda::Source source = tactic->source();
    if (const auto [entry, is_new] = kernels_.try_emplace(source.text); is_new) {
      jobs.emplace_back(std::move(source), &entry->second);
    }
  }
  const Stopwatch stopwatch;
  ProgressBar bar("compiling kernels");
  std::atomic<int> done = 0;
  parallel_for(std::ssize(jobs), [&](std::int64_t i) {
    jobs[i].second->code = cuda::compile(jobs[i].first, stream_.gpu()->info().architecture, cache_);
    const int count = ++done;
    bar.update(1.0 * count / std::ssize(jobs), fmt::format("{} of {}", count, jobs.size()));
  });
  log::debug("compiled or found {} kernels in {:.2f} s", jobs.size(), stopwatch.seconds());
}

Launch Linker::link(int step, Tactic tactic) {
  const auto slots = std::exchange(tactic.slots, {});
  Launch launch{.tactic = std::move(tactic)};
  launch.kernel = load(launch.tactic);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (const auto* table = std::get_if<Table>(&slots[i])) {
      launch.arguments.addresses[i] = launch.tables.emplace_back(upload(step, *table))->data();
    } else {
      launch.arguments.addresses[i] =
          arena_ + plan_.offset_bytes(std::get<ValueId>(slots[i]), capacity_);
    }
  }
  return launch;
}

std::shared_ptr<const cuda::Kernel> Linker::load(const Tactic& tactic) {
  Compiled& compiled = kernels_.at(tactic.source().text);
  std::shared_ptr<const cuda::Kernel> kernel = compiled.loaded.lock();
  if (!kernel) {
    kernel = std::make_shared<cuda::Kernel>(stream_.gpu(), compiled.code, tactic.kernel.c_str(),
                                            tactic.shared_bytes);
    compiled.loaded = kernel;
  }
  return kernel;
}

std::shared_ptr<const cuda::DeviceBuffer> Linker::upload(int step, const Table& table) {
  std::weak_ptr<const cuda::DeviceBuffer>& known = tables_[{step, table.name}];
  std::shared_ptr<const cuda::DeviceBuffer> buffer = known.lock();
  if (!buffer) {
    const Tensor content = table.make();
    buffer = std::make_shared<cuda::DeviceBuffer>(stream_.gpu(), content.bytes().size());
    stream_.copy(buffer->data(), content.bytes().data(), content.bytes().size());
    stream_.synchronize();
    known = buffer;
  }
  return buffer;
}

}  // namespace framejet
