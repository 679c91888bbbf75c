#pragma once

#include "framejet/results.hpp"

namespace framejet {

struct Detection {
  Box box;
  float score = 0;
  int class_id = 0;
};

}  // namespace framejet
