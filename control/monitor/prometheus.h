// A metrics snapshot in Prometheus's text format.
#pragma once

#include "control/metrics/snapshot.h"

#include <stdio.h>

// Returns -1 when out of memory.
int prometheus_write(FILE *out, const struct metrics *metrics, bool with_channels);
