#pragma once

#include <memory>

#include "framejet/results.hpp"

namespace framejet {

/// Combines one attribute's per-frame readings over a track, in bounded memory. Classes and text
/// are voted on and embeddings are averaged; other fields keep the latest value.
class Vote {
 public:
  /// If `votes` is false, classes and text keep the latest value.
  explicit Vote(bool votes = true);
  Vote(Vote&&) noexcept;
  Vote& operator=(Vote&&) noexcept;
  ~Vote();

  // Task::vote picks one of these. `time` is the frame's, in seconds.
  void add_latest(const Attribute& reading, double time);
  void add_class(const Attribute& reading, double time);
  void add_text(const Attribute& reading, double time);
  void add_embedding(const Attribute& reading, double time);
  /// Picks an `add_` function by the fields that `reading` has.
  void add(const Attribute& reading, double time);

  const Attribute& result() const;
  /// Whether the result scores `score` or more, and at least three readings agree on it.
  bool is_sure(float score) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
