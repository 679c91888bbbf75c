#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/picture.hpp"

namespace framejet {

namespace cuda {
class Event;
}

/// One decoded picture. Copies share its pixels, which go back to their pool with the last copy.
struct Frame {
  Picture picture;
  /// Null if the pixels are in host memory. Otherwise they are on the GPU, and whole once this
  /// event has passed. Whoever queues work on them keeps the frame until that work is done.
  const cuda::Event* ready = nullptr;
  std::shared_ptr<const void> owner;

  std::int64_t index = 0;   ///< Counts from 0, lost frames included.
  double time = 0;          ///< Seconds since the source's first frame. It never goes back.
  double duration = 0;      ///< How long it is shown, as far as the source tells.
  std::string file;         ///< The image's path, in a folder or a pattern.
  std::optional<int> page;  ///< Counts from 0, in an image file that holds several pictures.
  /// When a live source gave the packet that let it out of its decoder.
  std::optional<std::chrono::steady_clock::time_point> arrival;
};

}  // namespace framejet
