#pragma once

// The whole public API.

#include "framejet/build.hpp"
#include "framejet/config.hpp"
#include "framejet/doctor.hpp"
#include "framejet/engine.hpp"
#include "framejet/engine_options.hpp"
#include "framejet/error.hpp"
#include "framejet/image.hpp"
#include "framejet/json.hpp"
#include "framejet/log.hpp"
#include "framejet/measure.hpp"
#include "framejet/message.hpp"
#include "framejet/network.hpp"
#include "framejet/npy.hpp"
#include "framejet/pipeline.hpp"
#include "framejet/preprocess.hpp"
#include "framejet/results.hpp"
#include "framejet/summary.hpp"
#include "framejet/tensor.hpp"
#include "framejet/version.hpp"
