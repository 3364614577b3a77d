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
	enum checkpoint_wait wait;
	double time;          // in milliseconds
	struct task_ref task; // none for the first node's log
	const char *node;
	struct task_ref sender;
};

// NEVER counts as 0.
static double milliseconds(uint64_t time) {
	return time != NEVER ? (double)time / MILLISECOND : 0;
}

static const struct roster_task *task_at(const struct roster *roster, struct task_ref task) {
	return task.stage != NULL && task.index < task.stage->info.parallelism
		? roster_task(roster, task.stage, task.index)
		: NULL;
}

static void offer(struct phase *phase, double time, const struct task_stats *row) {
	if (time > phase->time)
		*phase = (struct phase){phase->wait, time, row->task, row->node, row->last_sender};
}

// Tasks on one worker take their snapshots one after another.
static struct phase
longest_snapshot(const struct roster *roster, const struct checkpoint_stats *entry) {
	double *totals = calloc(roster->job->worker_count, sizeof(*totals));
	struct phase phase = {WAIT_SNAPSHOT};
	double most = 0;
	for (uint32_t i = 0; i < entry->row_count; i++) {
		const struct task_stats *row = &entry->rows[i];
		const struct roster_task *task = task_at(roster, row->task);
		offer(&phase, milliseconds(row->snapshot.sync + row->snapshot.operator_time), row);
		if (task != NULL && totals != NULL)
			most = fmax(most, totals[task->worker] += milliseconds(row->snapshot.sync));
	}
	free(totals);
	phase.time = fmax(phase.time, most);
	return phase;
}

static struct phase
longest_phase(const struct roster *roster, const struct checkpoint_stats *entry) {
	double duration = milliseconds(entry->duration);
	struct phase snapshot = longest_snapshot(roster, entry);
	struct phase start = {WAIT_START};
	struct phase alignment = {WAIT_ALIGNMENT};
	struct phase storage = {WAIT_STORAGE};
	for (uint32_t i = 0; i < entry->row_count; i++) {
		const struct task_stats *row = &entry->rows[i];
		const struct roster_task *task = task_at(roster, row->task);
		double async = milliseconds(row->snapshot.async);
		double draining = async -
			milliseconds(row->snapshot.operator_time + row->snapshot.storage_time);
		offer(&storage, milliseconds(row->snapshot.storage_time), row);
		// A busy worker also keeps the trigger from its node, which the node cannot time.
		if (task != NULL && task->stage->info.input_count == 0)
			offer(&start, milliseconds(row->duration) - async - snapshot.time, row);
		else
			offer(&alignment, milliseconds(row->snapshot.alignment) + draining, row);
	}
	double logging = duration - milliseconds(entry->latest_ack);
	if (storage.time < logging / 4)
		storage = (struct phase){WAIT_STORAGE, storage.time};
	storage.time += logging;
	struct phase longest = snapshot.time > storage.time ? snapshot : storage;
	longest = start.time > longest.time ? start : longest;
	return longest.time >= PHASE_SHARE * duration || longest.time >= alignment.time ? longest
											: alignment;
}

static json_t *describe_phase(struct phase phase) {
	const char *stage = phase.task.stage != NULL ? phase.task.stage->info.name : "";
	uint32_t task = phase.task.index;
	if (phase.wait == WAIT_START)
		return json_sprintf("source %s, task %u, to start its barrier", stage, task);
	if (phase.wait == WAIT_SNAPSHOT)
		return json_sprintf("the snapshot of %s, task %u", stage, task);
	if (phase.wait == WAIT_STORAGE)
		return json_string("storage");
	if (phase.sender.stage == NULL)
		return json_sprintf("the barriers of %s, task %u", stage, task);
	return json_sprintf(
		"the barrier on the channel from %s[%u] to %s[%u]", phase.sender.stage->info.name,
		phase.sender.index, stage, task);
}

static const char *advice_for(const struct settings *settings, enum checkpoint_wait wait) {
	if (wait == WAIT_START)
		return "A barrier starts between two turns of the source, once its last batch has "
		       "found room. Look for backpressure, or for a call that blocks the worker; "
		       "blocking input belongs in a `run` source.";
	if (wait == WAIT_SNAPSHOT)
		return "Make the operator's snapshot shorter: keep large state in keyed state, "
		       "which is written in the background. For a sink, check how long it takes to "
		       "flush.";
	if (wait == WAIT_STORAGE)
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

static double time_of(const struct checkpoint_stats *entry) {
	return milliseconds(entry->status == CHECKPOINT_COMPLETED ? entry->duration : entry->age);
}

static struct human human_milliseconds(double time) {
	return human_duration((uint64_t)(time * MILLISECOND));
}

static json_t *describe_entry(const struct checkpoint_stats *entry, struct phase phase) {
	json_t *what = describe_phase(phase);
	uint64_t id = entry->id;
	struct human time = human_milliseconds(time_of(entry));
	json_t *text = NULL;
	if (entry->status == CHECKPOINT_COMPLETED)
		text = json_sprintf(
			"Checkpoint %" PRIu64 " took %s, and waited %s for %s. It wrote %s.", id,
			time.text, human_milliseconds(phase.time).text, json_string_value(what),
			human_size(entry->written_bytes).text);
	else if (entry->status == CHECKPOINT_FAILED)
		text = json_sprintf(
			"Checkpoint %" PRIu64 " failed while it waited for %s (%s).", id,
			json_string_value(what), entry->cause != NULL ? entry->cause : "");
	else
		text = json_sprintf(
			"Checkpoint %" PRIu64 " has run for %s, and is waiting for %s.", id,
			time.text, json_string_value(what));
	json_decref(what);
	return text;
}

static uint32_t node_at(const struct job *job, const char *name) {
	uint32_t node = name != NULL ? job->node_count - 1 : 0;
	while (node > 0 && strcmp(name, job->nodes[node].name) != 0)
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

static bool blame_blocking_source(struct inquiry *inquiry, const struct checkpoint_stats *entry) {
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
			(uint64_t)entry->id,
			entry->status == CHECKPOINT_FAILED ? "failed after" : "needed at least",
			human_milliseconds(time_of(entry)).text, source->stage->info.name,
			source->index, human_milliseconds(turn).text),
		json_string(advice_for(&inquiry->job->settings, WAIT_START)));
	return true;
}

// Returns whether the entry holds enough to tell.
static bool blame_entry(struct inquiry *inquiry, const struct checkpoint_stats *entry) {
	const struct checkpoint_blocker *blocker = &entry->blocker;
	struct phase phase = {blocker->wait, 0, blocker->task, blocker->node, blocker->sender};
	if (entry->status == CHECKPOINT_COMPLETED)
		phase = longest_phase(inquiry->roster, entry);
	if (phase.wait == WAIT_NONE)
		return false;
	json_t *finding = inquiry_find(
		inquiry, checkpoint_wait_names[phase.wait], task_at(inquiry->roster, phase.task),
		node_at(inquiry->job, phase.node), describe_entry(entry, phase),
		json_string(advice_for(&inquiry->job->settings, phase.wait)));
	if (phase.wait == WAIT_ALIGNMENT && phase.sender.stage != NULL)
		json_object_set_new(
			finding, "channel",
			json_pack(
				"{sssi}", "stage", phase.sender.stage->info.name, "task",
				phase.sender.index));
	// A stage that seems slow because of its snapshots is a symptom. A late barrier is one too.
	size_t last = json_array_size(inquiry->findings) - 1;
	if (finding != NULL && last > 0 && phase.wait == WAIT_SNAPSHOT &&
	    text_at_is(json_array_get(inquiry->findings, 0), "stage", text_at(finding, "stage")) &&
	    json_array_insert(inquiry->findings, 0, finding) == 0)
		json_array_remove(inquiry->findings, last + 1);
	return true;
}

void examine_checkpoints(struct inquiry *inquiry) {
	const struct settings *settings = &inquiry->job->settings;
	const struct history *history = &inquiry->picture->checkpoints;
	double period = (double)min_u64(
		settings->checkpoint.interval != 0 ? (uint64_t)settings->checkpoint.interval
						   : NEVER,
		settings->checkpoint.timeout);
	double slow = fmin(fmax(period / MILLISECOND / 2, SLOW_MIN_MS), SLOW_MAX_MS);
	// The newest entry that says anything, and the one before it.
	size_t count = history->count;
	if (count > 0 && history->entries[count - 1].status == CHECKPOINT_IN_PROGRESS &&
	    time_of(&history->entries[count - 1]) < slow)
		count--;
	if (count == 0 || !inquiry->picture->running)
		return;
	const struct checkpoint_stats *latest = &history->entries[count - 1];
	const struct checkpoint_stats *earlier = count > 1 ? latest - 1 : NULL;
	if (time_of(latest) >= slow && blame_blocking_source(inquiry, latest))
		return;
	// A failure without a holdup on record came from a lost node, or from the job's end.
	if (latest->status == CHECKPOINT_FAILED) {
		blame_entry(inquiry, latest);
		return;
	}
	bool again = earlier != NULL &&
		(time_of(earlier) >= slow ||
	         (earlier->status == CHECKPOINT_FAILED && earlier->blocker.wait != WAIT_NONE));
	if (time_of(latest) < (again ? slow : fmax(slow, GRAVE_MS)))
		return;
	// One that has ended shows all its phases, and one under way only the present one.
	bool prefer_earlier = again && latest->status == CHECKPOINT_IN_PROGRESS &&
		time_of(latest) < 2 * time_of(earlier);
	if (!prefer_earlier || !blame_entry(inquiry, earlier))
		blame_entry(inquiry, latest);
}
