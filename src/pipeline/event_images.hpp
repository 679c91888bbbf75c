#pragma once

#include <memory>
#include <string>

#include "cascade/reporter.hpp"
#include "media/download.hpp"
#include "pipeline/annotated_writer.hpp"
#include "pipeline/output_plan.hpp"

namespace framejet {

/// Saves the snapshots and best crops of one source's events. Throws OutputError.
class EventImages {
 public:
  EventImages(const OutputPlan& plan, const Source& source, const std::shared_ptr<cuda::Gpu>& gpu)
      : plan_(plan), source_(source), gpu_(gpu), downloader_(gpu) {}

  /// Gives the event the path of its picture, if it has one. Only a snapshot needs the `scene`.
  void save(RaisedEvent& raised, const Scene* scene);

 private:
  const OutputPlan& plan_;
  const Source& source_;
  std::shared_ptr<cuda::Gpu> gpu_;
  Downloader downloader_;
  std::unique_ptr<AnnotatedWriter> snapshots_;
  std::string path_;  ///< Of the one that is being saved.
};

}  // namespace framejet
