#pragma once

#include "base/log.hpp"
