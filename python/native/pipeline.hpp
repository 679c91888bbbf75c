#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "framejet/pipeline.hpp"

namespace framejet::python {

/// A Pipeline for any number of Python threads. Call it with the GIL, which it releases to wait.
class PipelineHandle {
 public:
  explicit PipelineHandle(const PipelineConfig& config);

  /// Throws once it is released.
  std::shared_ptr<Pipeline> get() const;
  /// Null once it is released.
  std::shared_ptr<Pipeline> find() const { return shared_ ? get() : nullptr; }

  /// Nothing at the end. Then `finish` says how the run went.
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
