#pragma once

#include <algorithm>
#include <exception>
#include <list>
#include <memory>
#include <string>

#include "sinks/outputs.hpp"

namespace framejet {

/// Writes one source's results to all the outputs. A sink that throws is given up without affecting
/// the others, and the records that it then misses count as lost. Not thread-safe.
class SourceSinks {
 public:
  SourceSinks(Outputs& outputs, OpenSource source)
      : outputs_(outputs), source_(std::move(source)) {}

  bool is_open() const { return !slots_.empty(); }
  /// Opens the sinks, as the first write also does. `only_text` is for a source without frames: it
  /// opens just the outputs that then write an empty file.
  void open(bool only_text = false);

  // These two throw an OutputError if the run must end: when another run has locked a shared file,
  // or when all outputs have failed.
  void write(const Scene& scene);
  void write_event(const Event& event);

  void close();
  void finish();

  /// Whether the source has outputs, and all have failed for good.
  bool have_all_failed() const {
    return is_open() && std::ranges::all_of(slots_, &Slot::has_failed);
  }

  /// The first error of a file that only this source writes, or empty.
  const std::string& own_failure() const { return own_failure_; }

 private:
  /// One output's sink. While the slot lives, its failure shows in the output's summary.
  struct Slot {
    explicit Slot(Output& its_output) : output(its_output) {}
    ~Slot() { monitor().unwatch(this); }

    const SinkSpec& spec() const { return output.context.spec; }
    OutputMonitor& monitor() const { return *output.context.monitor; }

    Output& output;
    std::unique_ptr<Sink> sink;
    bool has_failed = false;
  };

  bool attempt(Slot& slot, auto step);
  void write_to(Slot& slot, bool is_wanted, auto step);
  void fail(Slot& slot, const std::exception& error);
  bool ends_run() const;
  void throw_if_run_is_over() const;

  Outputs& outputs_;
  OpenSource source_;
  std::list<Slot> slots_;
  std::string own_failure_;
  std::string last_failure_;
  std::string in_use_error_;
  bool is_closed_ = false;
};

}  // namespace framejet
