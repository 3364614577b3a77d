// What is said of a job when it ends: the findings that stood for a good part of its run.
#pragma once

#include <jansson.h>
#include <stdint.h>

// Starts zeroed.
struct verdict {
	json_t *standings; // each finding in its latest wording, and for how long it stood
	uint64_t time;     // for which there was a diagnosis
};

// The diagnosis stands for the next `time`.
void verdict_hear(struct verdict *verdict, const json_t *diagnosis, uint64_t time);
// An array, with the root cause that stood longest first.
json_t *verdict_findings(const struct verdict *verdict);
void verdict_free(struct verdict *verdict);
