// The system's clocks and random numbers, as the data plane takes them.
#pragma once

#include "dataplane/base/env.h"

extern const struct env system_env;
