// The file connectors, as docs/files.md describes them.
#pragma once

#include <weir.h>

extern const struct weir_operator read_file_operator;
extern const struct weir_operator write_file_operator;

// Marks an output folder as complete.
#define SUCCESS_FILE "_SUCCESS"

// The capacity to request for a pipe that carries records. With the default, the two processes
// spend most of their time waking each other.
#define PIPE_CAPACITY (1 << 20)
