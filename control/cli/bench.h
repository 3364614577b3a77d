// What the measuring commands share.
#pragma once

#include "control/cli/bench_job.h"
#include "control/cli/launch.h"

#define FLAG_WARM_UP(seconds) \
	{ \
		"warm-up", WEIR_NUMBER, seconds, .max = 1e6, \
						 .help = "Seconds of traffic that are not counted" \
	}
#define FLAG_DRY_RUN \
	{ \
		"dry-run", WEIR_BOOLEAN, \
			.help = "Check the placement, and show the time and memory needed" \
	}

// A flag that is a number of seconds, in nanoseconds.
uint64_t flag_seconds(const struct arguments *arguments, const char *name);

// As `launch`, or with --dry-run says what a run of about `duration` would take.
int bench_launch(
	const struct arguments *arguments, struct job *job, uint64_t duration, node_main *function,
	void *context, struct weir_error *error);

// Prints a node's result, which may be NULL, and takes it: as JSON, or through `print` and with its
// rig. `status` is how the run ended; unless it is 0 the result is marked as partial. Returns the
// exit status.
int bench_report(
	const struct arguments *arguments, json_t *result, void (*print)(const json_t *result),
	int status);
