#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/environment.hpp"

namespace framejet::test {

using Words = std::vector<std::string>;

/// Returns the path of a program in the test executable's folder.
std::string program(std::string_view name);

struct Outcome {
  int status = 0;  ///< The exit status, or minus the signal that ended it.
  std::string out;
  std::string err;
};

/// A child process that runs in `folder`. The destructor kills it.
class Process {
 public:
  Process(const std::string& folder, const Words& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  bool has_ended();
  pid_t id() const { return id_; }
  /// Return the standard output and standard error so far.
  std::string out() const;
  std::string err() const;
  Outcome wait();

 private:
  bool reap(int options);

  ScratchFolder streams_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace framejet::test
