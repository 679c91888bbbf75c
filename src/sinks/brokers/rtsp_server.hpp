#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "media/encode/writer.hpp"
#include "sinks/brokers/publisher.hpp"

namespace framejet {

/// An RTSP server that takes a stream of H.264 for each source. Any thread may call it.
class RtspServer {
 public:
  RtspServer(Endpoint endpoint, DeliveryPolicy policy);

  /// The stream starts with its first picture, and must not outlive this object. A camera never
  /// waits for it, and a file is held to its own rate. NVENC is tried if there is a `gpu`.
  std::unique_ptr<VideoWriter> open_stream(const std::string& source, bool is_live,
                                           std::shared_ptr<cuda::Gpu> gpu);
  /// Of all its streams, past ones included. It is connected if all the present ones are.
  OutputSummary summary() const;
  /// Once all its streams have finished. Throws an OutputError if a file's stream lost anything
  /// while there were cameras, which an error at the time would have stopped.
  void finish() const;

 private:
  class Stream;

  void add_publisher(const Publisher& publisher);
  void remove_publisher(const Publisher& publisher);

  Endpoint endpoint_;
  DeliveryPolicy policy_;
  mutable std::mutex mutex_;
  std::set<const Publisher*> publishers_;
  OutputSummary past_;
  std::string failure_;
};

}  // namespace framejet
