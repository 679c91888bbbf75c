#pragma once

#include <string>
#include <vector>

namespace framejet {

/// Which of the devices and libraries that framejet can use are present on this machine.
struct Diagnosis {
  struct Finding {
    std::string subject;  ///< What was checked, such as "NVRTC" or "cuda:0".
    bool present = false;
    std::string detail;  ///< What was found; or what is missing, and how to get it.
  };

  std::vector<Finding> findings;
  bool runs_on_cpu = false;
  bool runs_on_gpu = false;
};

Diagnosis diagnose();

}  // namespace framejet
