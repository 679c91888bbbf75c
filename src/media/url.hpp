#pragma once

#include "base/url.hpp"
