#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "framejet/pipeline.hpp"

namespace framejet::python {

/// A Pipeline that Python threads share. Callers hold the GIL, which is released while they wait.
class PipelineHandle {
 public:
  explicit PipelineHandle(const PipelineConfig& config);

  /// The pipeline. Throws after `release`.
  std::shared_ptr<Pipeline> get() const;
  /// The pipeline, or null after `release`.
  std::shared_ptr<Pipeline> find() const { return shared_ ? get() : nullptr; }

  /// Returns nothing at the end of the run. `finish` then gives the summary or the error.
  std::optional<Record> next_record();
  Summary finish();
  /// Frees the models, the threads and the files.
  void release();

 private:
  struct Shared {
    explicit Shared(const PipelineConfig& config) : pipeline(config) {}

    Pipeline pipeline;
    std::timed_mutex reading;  ///< A Pipeline is read and finished by one thread at a time.
  };

  std::shared_ptr<Shared> shared() const;

  std::shared_ptr<Shared> shared_;
};

}  // namespace framejet::python
