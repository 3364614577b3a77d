// What write-kafka's topic already holds when a job starts, or when it has finished.
#pragma once

#include <weir.h>

// The operator's `admit`: refuses a missing topic, and a start that would repeat messages.
int topic_admit(
	const struct weir_stage *stage, const struct weir_run *run, bool resumes,
	struct weir_error *error);
// The operator's `measure`: the sum of the partitions' end offsets, which retention does not lower.
int topic_measure(
	const struct weir_stage *stage, const struct weir_run *run, uint64_t *amount,
	struct weir_error *error);
