// Finds the phase that makes checkpoints slow or fail.
#include "control/base/json.h"
#include "control/diagnosis/inquiry.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// A checkpoint is slow if it takes half of the interval or of the timeout, within these bounds.
#define SLOW_MIN_MS 250.0
#define SLOW_MAX_MS 5000.0
// One slow checkpoint is a passing stall, unless it takes this long.
#define GRAVE_MS 2000.0
// Alignment includes the waits for every other phase upstream, so those win with less than half.
#define PHASE_SHARE 0.3
#define LONG_TURN_MS 20.0
#define LONG_TURNS_MIN 4

struct phase {
	const char *cause;
	double time;         // in milliseconds
	const json_t *place; // has "stage", "task" and "node"; NULL for the first node's log
	const json_t *channel;
};

static const struct roster_task *task_at(const struct roster *roster, const json_t *place) {
	const struct weir_stage *stage = job_stage(roster->job, text_at(place, "stage"));
	return stage != NULL && integer_at(place, "task") < stage->info.parallelism
		? roster_task(roster, stage, integer_at(place, "task"))
		: NULL;
}

static void offer(struct phase *phase, double time, const json_t *row) {
	if (time > phase->time)
		*phase = (struct phase){
			phase->cause, time, row, json_object_get(row, "last_channel")};
}

// Tasks on one worker take their snapshots one after another.
static struct phase longest_snapshot(const struct roster *roster, const json_t *rows) {
	double *totals = calloc(roster->job->worker_count, sizeof(*totals));
	struct phase phase = {CAUSE_SNAPSHOT};
	double most = 0;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		const struct roster_task *task = task_at(roster, row);
		offer(&phase, number_at(row, "sync_ms") + number_at(row, "operator_ms"), row);
		if (task != NULL && totals != NULL)
			most = fmax(most, totals[task->worker] += number_at(row, "sync_ms"));
	}
	free(totals);
	phase.time = fmax(phase.time, most);
	return phase;
}

static struct phase longest_phase(const struct roster *roster, const json_t *entry) {
	const json_t *rows = json_object_get(entry, "tasks");
	double duration = number_at(entry, "duration_ms");
	struct phase snapshot = longest_snapshot(roster, rows);
	struct phase start = {CAUSE_START};
	struct phase alignment = {CAUSE_ALIGNMENT};
	struct phase storage = {CAUSE_STORAGE};
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		const struct roster_task *task = task_at(roster, row);
		double async = number_at(row, "async_ms");
		double draining =
			async - number_at(row, "operator_ms") - number_at(row, "storage_ms");
		offer(&storage, number_at(row, "storage_ms"), row);
		// A busy worker also keeps the trigger from its node, which the node cannot time.
		if (task != NULL && task->stage->info.input_count == 0)
			offer(&start, number_at(row, "duration_ms") - async - snapshot.time, row);
		else
			offer(&alignment, number_at(row, "alignment_ms") + draining, row);
	}
	double logging = duration - number_at(entry, "latest_ack_ms");
	storage.place = storage.time >= logging / 4 ? storage.place : NULL;
	storage.time += logging;
	struct phase longest = snapshot.time > storage.time ? snapshot : storage;
	longest = start.time > longest.time ? start : longest;
	return longest.time >= PHASE_SHARE * duration || longest.time >= alignment.time ? longest
											: alignment;
}

static json_t *describe_phase(struct phase phase) {
	const char *stage = text_at(phase.place, "stage");
	uint64_t task = integer_at(phase.place, "task");
	if (strcmp(phase.cause, CAUSE_START) == 0)
		return json_sprintf(
			"source %s, task %" PRIu64 ", to start its barrier", stage, task);
	if (strcmp(phase.cause, CAUSE_SNAPSHOT) == 0)
		return json_sprintf("the snapshot of %s, task %" PRIu64, stage, task);
	if (strcmp(phase.cause, CAUSE_STORAGE) == 0)
		return json_string("storage");
	if (!json_is_object(phase.channel))
		return json_sprintf("the barriers of %s, task %" PRIu64, stage, task);
	return json_sprintf(
		"the barrier on the channel from %s[%" PRIu64 "] to %s[%" PRIu64 "]",
		text_at(phase.channel, "stage"), integer_at(phase.channel, "task"), stage, task);
}

static const char *advice_for(const struct settings *settings, const char *cause) {
	if (strcmp(cause, CAUSE_START) == 0)
		return "A barrier starts between two turns of the source, once its last batch has "
		       "found room. Look for backpressure, or for a call that blocks the worker; "
		       "blocking input belongs in a `run` source.";
	if (strcmp(cause, CAUSE_SNAPSHOT) == 0)
		return "Make the operator's snapshot shorter: keep large state in keyed state, "
		       "which is written in the background. For a sink, check how long it takes to "
		       "flush.";
	if (strcmp(cause, CAUSE_STORAGE) == 0)
		return "Check the space and the speed of checkpoint.dir. Write less with "
		       "checkpoint.incremental, or less often with a longer checkpoint.interval.";
	if (settings->checkpoint.mode == MODE_UNALIGNED)
		return "The data ahead of the barrier is slow to arrive, or one record takes long. "
		       "Check the link and the receiving worker.";
	return settings->checkpoint.mode == MODE_AUTO
		? "The barrier queues behind data. Lower checkpoint.aligned-timeout, or remove "
		  "what slows this channel."
		: "The barrier queues behind data. Use checkpoint.mode: auto, turn on debloating "
		  "or lower debloat.target, or remove what slows this channel.";
}

static double time_of(const json_t *entry) {
	return number_at(
		entry, text_at_is(entry, "status", "COMPLETED") ? "duration_ms" : "age_ms");
}

static struct human human_milliseconds(double time) {
	return human_duration((uint64_t)(time * MILLISECOND));
}

static json_t *describe_entry(const json_t *entry, struct phase phase) {
	json_t *what = describe_phase(phase);
	uint64_t id = integer_at(entry, "id");
	struct human time = human_milliseconds(time_of(entry));
	json_t *text = NULL;
	if (text_at_is(entry, "status", "COMPLETED"))
		text = json_sprintf(
			"Checkpoint %" PRIu64 " took %s, and waited %s for %s. It wrote %s.", id,
			time.text, human_milliseconds(phase.time).text, json_string_value(what),
			human_size(integer_at(entry, "written_bytes")).text);
	else if (text_at_is(entry, "status", "FAILED"))
		text = json_sprintf(
			"Checkpoint %" PRIu64 " failed while it waited for %s (%s).", id,
			json_string_value(what), text_at(entry, "cause"));
	else
		text = json_sprintf(
			"Checkpoint %" PRIu64 " has run for %s, and is waiting for %s.", id,
			time.text, json_string_value(what));
	json_decref(what);
	return text;
}

static uint32_t node_at(const struct job *job, const json_t *place) {
	uint32_t node = job->node_count - 1;
	while (node > 0 && !text_at_is(place, "node", job->nodes[node].name))
		node--;
	return node;
}

// A source that takes long turns delays its own barrier, and then every other task on its worker.
// Returns its mean turn in milliseconds, or 0 if there is none such.
static double blocking_source(const struct inquiry *inquiry, const struct roster_task **source) {
	for (uint32_t i = 0; i < inquiry->job->stage_count; i++) {
		if (inquiry->job->stages[i].info.input_count > 0)
			continue;
		EACH_TASK(task, inquiry->roster, &inquiry->job->stages[i]) {
			struct change change = task_change(inquiry->window, task);
			double turns = change_amount(change, TASK_TURNS);
			double turn = ratio_of(
				change_amount(change, TASK_TIME + TASK_BUSY) / MILLISECOND, turns);
			if (turns >= LONG_TURNS_MIN && turn >= LONG_TURN_MS &&
			    task_load(change).turns > BACKPRESSURE_HIGH) {
				*source = task;
				return turn;
			}
		}
	}
	return 0;
}

static bool blame_blocking_source(struct inquiry *inquiry, const json_t *entry) {
	const struct roster_task *source = NULL;
	double turn = blocking_source(inquiry, &source);
	if (source == NULL)
		return false;
	inquiry_find(
		inquiry, CAUSE_START, source, source->node,
		json_sprintf(
			"Checkpoint %" PRIu64
			" %s %s. Source %s, task %u, keeps its worker for %s at a "
			"time, which delays its barrier and all others on that worker.",
			integer_at(entry, "id"),
			text_at_is(entry, "status", "FAILED") ? "failed after" : "needed at least",
			human_milliseconds(time_of(entry)).text, source->stage->info.name,
			source->index, human_milliseconds(turn).text),
		json_string(advice_for(&inquiry->job->settings, CAUSE_START)));
	return true;
}

// Returns whether the entry holds enough to tell.
static bool blame_entry(struct inquiry *inquiry, const json_t *entry) {
	const json_t *holdup = json_object_get(entry, "held_by");
	struct phase phase = {
		holdup != NULL ? text_at(holdup, "cause") : NULL, 0, holdup,
		json_object_get(holdup, "channel")};
	if (text_at_is(entry, "status", "COMPLETED"))
		phase = longest_phase(inquiry->roster, entry);
	if (phase.cause == NULL)
		return false;
	json_t *finding = inquiry_find(
		inquiry, phase.cause, task_at(inquiry->roster, phase.place),
		node_at(inquiry->job, phase.place), describe_entry(entry, phase),
		json_string(advice_for(&inquiry->job->settings, phase.cause)));
	if (strcmp(phase.cause, CAUSE_ALIGNMENT) == 0 && json_is_object(phase.channel))
		json_object_set_new(finding, "channel", json_deep_copy(phase.channel));
	// A stage that seems slow because of its snapshots is a symptom. A late barrier is one too.
	size_t last = json_array_size(inquiry->findings) - 1;
	if (finding != NULL && last > 0 && strcmp(phase.cause, CAUSE_SNAPSHOT) == 0 &&
	    text_at_is(json_array_get(inquiry->findings, 0), "stage", text_at(finding, "stage")) &&
	    json_array_insert(inquiry->findings, 0, finding) == 0)
		json_array_remove(inquiry->findings, last + 1);
	return true;
}

void examine_checkpoints(struct inquiry *inquiry) {
	const struct settings *settings = &inquiry->job->settings;
	const json_t *entries = inquiry->picture->checkpoints;
	double period = (double)min_u64(
		settings->checkpoint.interval != 0 ? (uint64_t)settings->checkpoint.interval
						   : NEVER,
		settings->checkpoint.timeout);
	double slow = fmin(fmax(period / MILLISECOND / 2, SLOW_MIN_MS), SLOW_MAX_MS);
	// The newest entry that says anything, and the one before it.
	size_t place = json_array_size(entries) - 1;
	const json_t *latest = json_array_get(entries, place);
	if (text_at_is(latest, "status", "IN_PROGRESS") && time_of(latest) < slow)
		latest = json_array_get(entries, --place);
	const json_t *earlier = json_array_get(entries, place - 1);
	if (latest == NULL || !inquiry->picture->running)
		return;
	if (time_of(latest) >= slow && blame_blocking_source(inquiry, latest))
		return;
	// A failure without a holdup on record came from a lost node, or from the job's end.
	if (text_at_is(latest, "status", "FAILED")) {
		blame_entry(inquiry, latest);
		return;
	}
	bool again = time_of(earlier) >= slow ||
		(text_at_is(earlier, "status", "FAILED") &&
	         json_object_get(earlier, "held_by") != NULL);
	if (time_of(latest) < (again ? slow : fmax(slow, GRAVE_MS)))
		return;
	// One that has ended shows all its phases, and one under way only the present one.
	bool prefer_earlier = again && text_at_is(latest, "status", "IN_PROGRESS") &&
		time_of(latest) < 2 * time_of(earlier);
	if (!prefer_earlier || !blame_entry(inquiry, earlier))
		blame_entry(inquiry, latest);
}
