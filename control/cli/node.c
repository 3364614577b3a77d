#include "control/cli/node.h"

#include "control/checkpoint/input_rules.h"
#include "control/cli/console.h"
#include "control/cli/launch.h"
#include "dataplane/base/log.h"

#include <unistd.h>

int cli_refuse(
	struct job *job, uint32_t node, struct process_options options, struct weir_error *cause) {
	options.stop = cli_catch_stop();
	int status = console_finish(-1, cause);
	if (job->node_count > 1) {
		struct weir_error ignored;
		launch_record_failure(node, cause);
		log_set_sink(NULL);
		options.controller.refusal = cause;
		process_run(job, node, &options, &ignored);
	}
	return status;
}

int cli_run_node(struct job *job, uint32_t node, struct process_options options) {
	struct weir_error error;
	input_rules_choose(job, options.controller.from, options.controller.fresh);
	if (job_inspect(job, node, &error) < 0)
		return cli_refuse(job, node, options, &error);
	options.stop = cli_catch_stop();
	options.owns_heap = true;
	enum process_end end = process_run(job, node, &options, &error);
	console_status(NULL);
	if (end == PROCESS_UNPREPARED)
		return cli_refuse(job, node, options, &error);
	if (end == PROCESS_NO_NETWORK)
		launch_record_failure(node, &error);
	// An abandoned thread may hold stdout's lock, or use what `exit` would destroy.
	if (end != PROCESS_DONE && job_is_abandoned(job))
		_exit(console_report(&error));
	return console_finish(end == PROCESS_DONE ? 0 : -1, &error);
}
