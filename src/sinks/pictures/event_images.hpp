#pragma once

#include <map>
#include <string>

#include "cascade/reporter.hpp"
#include "sinks/outputs.hpp"

namespace framejet {

/// Saves the snapshots and best crops of one source's events. Each picture fails alone.
class EventImages {
 public:
  EventImages(Outputs& outputs, OpenSource source)
      : outputs_(outputs), source_(std::move(source)), annotator_(source_.gpu) {}

  /// Gives the event the path of its picture, if it has one and that was written. Only a snapshot
  /// needs the `scene`.
  void save(RaisedEvent& raised, const Scene* scene);
  void close();
  /// Waits for the pictures that a slow disk has yet to take.
  void finish();
  /// Why the first picture that is missing is so, or empty.
  const std::string& failure() const { return failure_; }

 private:
  std::string write(const RaisedEvent& raised, const Scene* scene);
  std::string path_for(const RaisedEvent& raised);

  Outputs& outputs_;
  OpenSource source_;
  Annotator annotator_;
  std::map<std::string, ImageOutput> by_pattern_;
  std::int64_t frame_ = -1;
  std::map<std::string, int> uses_;  ///< Of each path, by the events of that frame.
  std::string failure_;
};

}  // namespace framejet
