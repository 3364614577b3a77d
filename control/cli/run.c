#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/cli/launch.h"
#include "control/cli/node.h"
#include "control/cli/progress.h"
#include "control/monitor/summary.h"
#include "dataplane/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct run {
	const struct arguments *arguments;
	struct progress progress;
	FILE *summary;
	bool over;
	bool summary_failed;
};

static uint64_t observe(void *context, struct controller *controller) {
	struct run *run = context;
	uint64_t due = progress_update(&run->progress, controller);
	if (controller->phase != CONTROLLER_OVER)
		return due;
	run->over = true;
	if (controller->close_frame.reason == CLOSE_FINISHED && controller->outcome.text[0] == '\0')
		progress_report(&run->progress, controller);
	progress_report_findings(controller);
	if (run->summary != NULL) {
		json_t *summary = summary_json(controller);
		run->summary_failed = json_dumpf(
					      summary, run->summary,
					      JSON_INDENT(1) | JSON_REAL_PRECISION(12)) < 0 ||
			fputc('\n', run->summary) == EOF || fflush(run->summary) != 0;
		json_decref(summary);
	}
	return NEVER;
}

static int run_node(struct job *job, uint32_t node, void *context) {
	struct run run = {.arguments = context};
	struct weir_error error;
	const char *summary = flag_text(run.arguments, "summary");
	// Open the summary before the run, so that a bad path fails at once and a crash leaves no
	// old summary.
	if (node == 0 && summary != NULL) {
		// Only the owner may read it, as a failed job's error may quote a record.
		int fd = open(summary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
		if (fd < 0 || (run.summary = fdopen(fd, "w")) == NULL) {
			weir_reject(&error, "cannot write %s: %s", summary, strerror(errno));
			return cli_refuse(job, node, (struct process_options){0}, &error);
		}
		cli_catch_early_stop(job->settings.checkpoint.dir != NULL, fileno(run.summary));
	}
	int status = cli_run_node(
		job, node,
		(struct process_options){
			.controller =
				{.fresh = flag_integer(run.arguments, "fresh"),
	                         .from = flag_text(run.arguments, "from"),
	                         .no_summary = summary == NULL},
			.observe = node == 0 ? observe : NULL,
			.context = &run,
		});
	if (run.summary != NULL && !run.over) // it failed before it could start
		fputs("{\"status\": \"failed\"}\n", run.summary);
	if (run.summary != NULL && (fclose(run.summary) != 0 || run.summary_failed) && status == 0)
		return console_finish(
			weir_fail(&error, "cannot write the summary to %s", summary), &error);
	return status;
}

static int run_job(const struct arguments *arguments, struct weir_error *error) {
	cli_catch_early_stop(false, -1);
	struct job *job = arguments_load_job(arguments, error);
	cli_catch_early_stop(job != NULL && job->settings.checkpoint.dir != NULL, -1);
	int result = job != NULL ? job_require_runnable(job, error) : -1;
	if (result == 0 && flag_given(arguments, "from") && job->settings.checkpoint.dir == NULL)
		result = weir_reject(
			error, "--from needs checkpoint.dir, where the savepoint is copied to");
	if (result == 0 && flag_given(arguments, "from"))
		result = storage_check("--from", flag_text(arguments, "from"), error);
	if (result == 0)
		result = launch(
			job, flag_text(arguments, "node"), run_node, (void *)arguments, error);
	cli_catch_stop(); // a late signal must not change the status
	job_free(job);
	return result;
}

static const struct weir_option flags[] = {
	FLAG_NODE,
	{"from", WEIR_TEXT, .help = "Start from this savepoint"},
	{"fresh", WEIR_BOOLEAN, .help = "Start over instead of resuming; the output must be empty"},
	{"summary", WEIR_TEXT, .help = "Write the job's figures to this file, as JSON"},
	{NULL},
};

const struct command run_command = {
	.name = "run",
	.usage = "JOB",
	.help = "Run a node of the job, or all of them if they are on this machine",
	.flags = flags,
	.run = run_job,
};
