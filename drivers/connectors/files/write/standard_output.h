// Writes to stdout without blocking outside weir_wait, and without changing the flags of a file
// description that other processes share.
#pragma once

#include <weir.h>

struct standard_output {
	int fd;
	bool socket;
	size_t write_max; // what one write can take without blocking, once poll() allows it
};

void standard_output_open(struct standard_output *output);
void standard_output_close(struct standard_output *output);
// Returns 0, WEIR_CLOSED or -1.
int standard_output_write(
	const struct standard_output *output, struct weir_endpoint *endpoint,
	struct weir_bytes bytes, struct weir_error *error);
