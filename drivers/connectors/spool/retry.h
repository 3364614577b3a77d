// The pauses between tries at a server that is away.
#pragma once

#include <weir.h>

// About ten minutes.
#define MAX_RETRIES_OPTION \
	{ \
		"max-retries", WEIR_INTEGER, "300", \
			.max = INT32_MAX, .tuning = true, \
			.help = "Failures in a row that are tried again, at most 2 s apart" \
	}

// Call with the task's error set after a failure that may pass; `failures` counts from 0 and this
// one is added. Waits, clears the error and returns 0; or returns WEIR_CLOSED, or -1 at the limit.
// Until `reached` the server has never answered this task: a new job then gives up early.
int retry_pause(
	struct weir_task *task, struct weir_endpoint *endpoint, uint32_t *failures, bool reached);
