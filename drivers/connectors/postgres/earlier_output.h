// The stage callbacks that look for a run's rows in the table, and change nothing.
#pragma once

#include <weir.h>

// Refuses --fresh or --from if it would write rows a second time.
int earlier_output_admit(
	const struct weir_stage *stage, const struct weir_run *run, bool resumes,
	struct weir_error *error);
// The amount is 1 if the run has committed to the table and that is not empty, or else 0.
int earlier_output_measure(
	const struct weir_stage *stage, const struct weir_run *run, uint64_t *amount,
	struct weir_error *error);
