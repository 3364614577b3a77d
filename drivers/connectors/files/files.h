// The file connectors, as docs/files.md describes them.
#pragma once

#include <weir.h>

extern const struct weir_operator read_file_operator;
extern const struct weir_operator write_file_operator;

// Marks an output folder as complete.
#define SUCCESS_FILE "_SUCCESS"

// Asked of a pipe that carries records: with the default size its two ends mostly wake each other.
#define PIPE_CAPACITY (1 << 20)
