#pragma once

#include "compiler/plan/plan.hpp"

namespace framejet {

/// True if one kernel could run both steps, and keep the result of `first` in registers. They are:
/// - a convolution and a 1x1 convolution;
/// - an elementwise step and a 1x1 convolution, which then applies it as its prologue;
/// - a convolution and a layer norm over its channels;
/// - a convolution with few inputs and a max pool, as in a ResNet's stem;
/// - or a depthwise convolution and the mean of its pixels, as in squeeze-and-excite.
bool can_fuse_pair(const Plan& plan, const Step& first, const Step& second);

}  // namespace framejet
