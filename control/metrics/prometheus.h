// A picture in Prometheus's text format.
#pragma once

#include "control/metrics/picture.h"

#include <stdio.h>

// Returns -1 when out of memory.
int prometheus_write(FILE *out, const struct picture *picture, bool with_channels);
