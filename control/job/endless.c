#include "control/job/endless.h"

#include "dataplane/operators/synthetic.h"

#include <string.h>

// What lies upstream of a stage, or is the stage itself.
struct endless_path {
	const struct weir_stage *source; // that never ends
	const struct weir_stage *waiter; // for the end of that source
};

static struct endless_path
follow(const struct weir_stage *stage, const struct endless_path *paths) {
	struct endless_path path = {stage->traits & WEIR_ENDLESS ? stage : NULL};
	for (uint32_t i = 0; i < stage->info.input_count; i++) {
		const struct endless_path *input = &paths[stage->info.inputs[i].stage->info.index];
		if (input->source != NULL && path.waiter == NULL)
			path = *input;
	}
	if (path.source != NULL && path.waiter == NULL && (stage->traits & WEIR_EMITS_AT_END))
		path.waiter = stage;
	return path;
}

static bool has_window_option(const struct weir_operator *op) {
	for (const struct weir_option *option = op->options; option != NULL && option->name != NULL;
	     option++)
		if (strcmp(option->name, "window") == 0)
			return true;
	return false;
}

int endless_check(const struct job *job, struct weir_error *error) {
	struct endless_path paths[STAGES_MAX];
	for (const struct weir_stage *stage = job->stages; stage < job->stages + job->stage_count;
	     stage++) {
		const struct endless_path path = paths[stage->info.index] = follow(stage, paths);
		if (path.waiter == NULL || !(stage->traits & WEIR_SINK) ||
		    stage->info.op == &discard_operator)
			continue;
		return weir_reject_option(
			path.waiter, NULL, error,
			"%s gives its results when its input ends, but %s is endless, so they "
			"would never reach %s; %s"
			"make the source end (`bounded: true` for read-kafka, `records` for "
			"generate)",
			path.waiter->info.op->name, path.source->info.name, stage->info.name,
			has_window_option(path.waiter->info.op)
				? "set `window`, such as `window: 1m`, for results at intervals, "
				  "or "
				: "");
	}
	return 0;
}
