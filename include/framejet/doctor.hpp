#pragma once

#include <string>
#include <vector>

namespace framejet {

/// What this machine has of the things that framejet uses.
struct Diagnosis {
  struct Finding {
    std::string subject;  ///< "NVRTC", "cuda:0"...
    bool present = false;
    std::string detail;  ///< What was found; or what is missing, and how to get it.
  };

  std::vector<Finding> findings;
  bool runs_on_cpu = false;
  bool runs_on_gpu = false;
};

Diagnosis diagnose();

}  // namespace framejet
