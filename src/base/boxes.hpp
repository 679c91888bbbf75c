#pragma once

#include "base/geometry.hpp"
