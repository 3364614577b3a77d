#include "control/base/human.h"
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/cli/node.h"
#include "control/lab/sweep/journal.h"
#include "control/lab/sweep/report.h"
#include "control/lab/sweep/runner.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "drivers/os/clock.h"

#include <signal.h>
#include <unistd.h>

#define BAR_WIDTH 24

struct sweep_run {
	const struct arguments *arguments;
	struct sweep sweep;
	struct runner runner;
	struct journal journal;
	json_t *baseline; // may be NULL
	json_t *errors;   // by cell
	bool impossible[SWEEP_CELLS_MAX];
	uint32_t impossible_count;
	double seconds; // of one round
	uint64_t memory;
	bool follows; // the first node, and so the results, are on another host
	bool failed;
};

static struct sweep_label label_of(const struct sweep_run *run, uint32_t cell) {
	json_t *settings = sweep_settings(&run->sweep, cell);
	struct sweep_label label = sweep_label(settings);
	json_decref(settings);
	return label;
}

static bool is_listed(const char *name, const char *list) {
	for (size_t size = 0; *(list += strspn(list, ", ")) != '\0'; list += size)
		if ((size = strcspn(list, ", ")) == strlen(name) && strncmp(list, name, size) == 0)
			return true;
	return false;
}

// Tries every cell without traffic, so that a mistake shows now and not hours in.
static int rehearse(struct sweep_run *run, struct weir_error *error) {
	const bool goes_on = flag_integer(run->arguments, "skip-impossible") ||
		flag_integer(run->arguments, "dry-run");
	for (uint32_t cell = 0; cell < run->sweep.cell_count; cell++) {
		json_t *needs = runner_run(&run->runner, cell, true, error);
		if (run->runner.stop->presses > 0) {
			json_decref(needs);
			return weir_fail(error, "stopped");
		}
		json_array_append_new(
			run->errors, needs == NULL ? json_from_text(error->text) : json_null());
		if (needs == NULL && !goes_on)
			return error_prefix(
				error, "%s: %s", run->sweep.path, label_of(run, cell).text);
		run->impossible[cell] = needs == NULL;
		run->impossible_count += needs == NULL;
		run->seconds += number_at(needs, "seconds");
		run->memory = max_u64(run->memory, integer_at(needs, "memory_bytes"));
		if (needs != NULL && run->runner.nodes != NULL)
			run->follows = !is_listed(text_at(needs, "first_node"), run->runner.nodes);
		json_decref(needs);
	}
	return 0;
}

static int print_plan(const struct sweep_run *run, struct weir_error *error) {
	const struct sweep *sweep = &run->sweep;
	const uint32_t cells = sweep->cell_count - run->impossible_count;
	const double seconds = run->seconds * sweep->repeats;
	const bool as_json = flag_integer(run->arguments, "json");
	json_t *listed = json_array();
	for (uint32_t cell = 0; cell < sweep->cell_count; cell++) {
		json_t *why = json_array_get(run->errors, cell);
		json_array_append_new(
			listed,
			json_pack(
				"{so sO}", "settings", sweep_settings(sweep, cell), "error", why));
		if (!as_json)
			printf("%s%s%s\n", ESCAPED(label_of(run, cell).text),
			       json_is_string(why) ? ": impossible: " : "",
			       json_is_string(why) ? ESCAPED(json_string_value(why)) : "");
	}
	json_t *plan = json_pack(
		"{si sf sI so}", "runs", cells * sweep->repeats, "seconds", seconds, "memory_bytes",
		(json_int_t)run->memory, "cells", listed);
	if (!as_json)
		printf("%s, %s: about %s, and up to %s on a node\n", human_many(cells, "cell").text,
		       human_many((uint64_t)cells * sweep->repeats, "run").text,
		       human_duration((uint64_t)(seconds * SECOND)).text,
		       human_size(run->memory).text);
	const int result = as_json ? console_print_json(json_incref(plan), error) : 0;
	json_decref(plan);
	if (result == 0 && run->impossible_count > 0 &&
	    !flag_integer(run->arguments, "skip-impossible"))
		return weir_reject(
			error,
			"cells that are impossible here: %u; --skip-impossible runs the others",
			run->impossible_count);
	return result;
}

static void show_progress(const struct sweep_run *run, uint32_t done, double pace, uint32_t cell) {
	const uint32_t total = (run->sweep.cell_count - run->impossible_count) * run->sweep.repeats;
	char bar[BAR_WIDTH + 1] = "", line[768];
	for (uint32_t i = 0; i < BAR_WIDTH; i++)
		bar[i] = i * total < done * BAR_WIDTH ? '#' : '.';
	snprintf(
		line, sizeof(line), "[%s] run %u of %u, %s left: %s", bar, done + 1, total,
		human_duration((uint64_t)(pace * (total - min_u64(total, done)))).text,
		label_of(run, cell).text);
	if (isatty(STDERR_FILENO))
		console_status(line);
	else
		log_line(LOG_NOTE, "%s", line);
}

// A run that fails is noted, and the sweep goes on.
static int
run_cell(struct sweep_run *run, uint32_t cell, uint32_t round, struct weir_error *error) {
	json_t *result = runner_run(&run->runner, cell, false, error);
	if (json_is_number(json_object_get(result, run->sweep.metric)))
		return journal_add(&run->journal, &run->sweep, cell, round, result, error);
	if (result != NULL)
		weir_fail(error, "the run did not measure %s", run->sweep.metric);
	json_decref(result);
	if (run->runner.stop->presses > 0 || (result != NULL && run->follows))
		return 0;
	log_line(LOG_WARNING, "%s: %s", label_of(run, cell).text, error->text);
	json_array_set_new(run->errors, cell, json_from_text(error->text));
	run->failed = true;
	return 0;
}

static int run_rounds(struct sweep_run *run, struct weir_error *error) {
	const struct sweep *sweep = &run->sweep;
	const uint64_t start = clock_now();
	const uint32_t resumed = run->journal.count;
	uint32_t cells[SWEEP_CELLS_MAX], done = 0;
	if (resumed > 0)
		log_line(
			LOG_NOTE, "resuming %s, which holds %s", run->journal.folder,
			human_many(resumed, "run").text);
	for (uint32_t round = 0; round < sweep->repeats; round++) {
		sweep_shuffle(sweep, round, cells);
		for (const uint32_t *cell = cells;
		     cell < cells + sweep->cell_count && run->runner.stop->presses == 0; cell++) {
			if (run->impossible[*cell] ||
			    (!run->follows &&
			     run->journal.runs[*cell * sweep->repeats + round] != NULL))
				continue;
			show_progress(
				run, resumed + done,
				done > 0 ? (double)(clock_now() - start) / done
					 : run->seconds * SECOND / sweep->cell_count,
				*cell);
			done++;
			if (run_cell(run, *cell, round, error) < 0)
				return -1;
		}
	}
	console_status(NULL);
	return 0;
}

static int publish(struct sweep_run *run, struct weir_error *error) {
	const struct arguments *arguments = run->arguments;
	const struct journal *journal = &run->journal;
	json_t *report = report_new(&run->sweep, journal->runs, run->errors, run->impossible);
	const bool passed = run->baseline == NULL ||
		baseline_compare(report, run->baseline, flag_number(arguments, "tolerance"));
	(flag_integer(arguments, "json")          ? report_write_json
	         : flag_integer(arguments, "csv") ? report_write_csv
	                                          : report_write_table)(stdout, report);
	fflush(stdout);
	const bool written =
		journal_write_file(journal, "results.json", report_write_json, report, error) ==
			0 &&
		journal_write_file(journal, "results.csv", report_write_csv, report, error) == 0 &&
		journal_write_file(journal, "report.html", report_write_html, report, error) == 0;
	json_decref(report);
	if (!written)
		return -1;
	log_line(
		LOG_NOTE, "report.html, results.json, results.csv and runs.jsonl are in %s",
		journal->folder);
	if (run->runner.stop->presses > 0 || run->failed)
		return weir_fail(
			error, "%s; the same command does the runs that are missing",
			run->failed ? "some runs failed" : "stopped");
	if (journal_finish(&run->journal, error) < 0)
		return -1;
	return passed ? 0 : weir_fail(error, "worse than the baseline");
}

static int conduct(struct sweep_run *run, struct weir_error *error) {
	const struct arguments *arguments = run->arguments;
	const char *baseline = flag_text(arguments, "baseline");
	if (run->runner.launcher != NULL && run->runner.nodes != NULL)
		return weir_reject(
			error, "--launcher starts every node, so it does not go with --node");
	if (sweep_read(&run->sweep, arguments->operands[0], error) < 0 ||
	    (baseline != NULL &&
	     (run->baseline = baseline_read(baseline, &run->sweep, error)) == NULL) ||
	    rehearse(run, error) < 0)
		return -1;
	if (flag_integer(arguments, "dry-run"))
		return print_plan(run, error);
	if (run->impossible_count == run->sweep.cell_count)
		return weir_reject(
			error, "every cell is impossible: %s",
			json_string_value(json_array_get(run->errors, 0)));
	if (run->follows)
		return run_rounds(run, error) < 0 ? -1
						  : run->failed || run->runner.stop->presses > 0;
	if (journal_open(
		    &run->journal, &run->sweep, flag_text(arguments, "out"),
		    flag_integer(arguments, "fresh"), error) < 0 ||
	    run_rounds(run, error) < 0)
		return -1;
	return publish(run, error);
}

static int bench_sweep(const struct arguments *arguments, struct weir_error *error) {
	struct sweep_run run = {arguments, .errors = json_array()};
	signal(SIGCHLD, SIG_DFL); // if it came ignored, statuses would be lost
	run.runner = (struct runner){
		&run.sweep, flag_text(arguments, "launcher"), flag_text(arguments, "node"),
		cli_catch_stop()};
	const int result = conduct(&run, error);
	journal_close(&run.journal);
	sweep_free(&run.sweep);
	json_decref(run.baseline);
	json_decref(run.errors);
	return result;
}

static const struct weir_option flags[] = {
	{"dry-run", WEIR_BOOLEAN, .help = "Check every cell, and show the time and memory needed"},
	{"skip-impossible", WEIR_BOOLEAN, .help = "Leave out the cells that cannot run here"},
	{"out", WEIR_TEXT, .help = "The folder for results; by default NAME.results"},
	{"fresh", WEIR_BOOLEAN, .help = "Start over rather than resume"},
	{"baseline", WEIR_TEXT,
         .help = "An earlier results.json; exit 1 if a cell has become worse"},
	{"tolerance", WEIR_NUMBER, "5%", .max = 1,
         .help = "How much worse than the baseline still passes"},
	{"node", WEIR_TEXT, .help = "The nodes to run on this machine, such as a or a,b"},
	{"launcher", WEIR_TEXT, .help = "Starts each run across hosts, such as 'srun -N2'"},
	{"csv", WEIR_BOOLEAN, .help = "Print CSV"},
	FLAG_JSON,
	{NULL},
};

const struct command bench_sweep_command = {
	.name = "bench sweep",
	.usage = "FILE",
	.help = "Run a bench mode over a matrix of settings, and say which of them matter",
	.flags = flags,
	.run = bench_sweep,
};
