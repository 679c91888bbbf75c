#pragma once

#include <memory>

#include "framejet/results.hpp"

namespace framejet {

/// Settles one attribute of one track over its readings, in bounded memory. Classes and text are
/// voted on, embeddings are averaged, and of anything else the latest counts.
class Vote {
 public:
  /// Without `votes`, the latest counts for classes and text too.
  explicit Vote(bool votes = true);
  Vote(Vote&&) noexcept;
  Vote& operator=(Vote&&) noexcept;
  ~Vote();

  /// `time` is that of the reading's frame, in seconds.
  void add(const Attribute& reading, double time);
  /// Once there is a reading.
  const Attribute& result() const;
  /// Whether the result scores `score` or more, and enough readings agree on it.
  bool is_sure(float score) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
