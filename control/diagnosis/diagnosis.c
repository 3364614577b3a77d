#include "control/base/human.h"
#include "control/base/json.h"
#include "control/diagnosis/inquiry.h"

#include <math.h>
#include <stdlib.h>

// Trouble counts only if it shows in every slice of the window, so a passing stall does not.
#define WINDOW (2 * SECOND)
#define SLICE (400 * MILLISECOND)
#define SLICES_MIN 2
#define FLAT_OUT 0.95
#define SILENCE_MAX (1200 * MILLISECOND) // of a passing stall
#define UNREPORTED_READINGS 15

json_t *inquiry_find(
	struct inquiry *inquiry, const char *cause, const struct roster_task *task, uint32_t node,
	json_t *evidence, json_t *advice) {
	const char *stage = task != NULL ? task->stage->info.name : NULL;
	json_t *finding = json_pack(
		"{ssss?sosssoso}", "cause", cause, "stage", stage, "task",
		task != NULL ? json_integer(task->index) : json_null(), "node",
		inquiry->job->nodes[node].name, "evidence", evidence, "advice", advice);
	for (size_t i = 0; finding != NULL && i < json_array_size(inquiry->findings); i++)
		if (findings_alike(json_array_get(inquiry->findings, i), finding))
			json_replace(&finding, NULL);
	return json_array_append_new(inquiry->findings, finding) == 0 ? finding : NULL;
}

bool findings_alike(const json_t *a, const json_t *b) {
	return text_at_is(a, "cause", text_at(b, "cause")) &&
		text_at_is(a, "stage", text_at(b, "stage"));
}

// Stops at the first slice that shows neither.
static void weigh_slices(const struct inquiry *inquiry, const struct weir_stage *stage) {
	struct stage_load *load = load_of(inquiry, stage);
	load->always_held = load->held > BACKPRESSURE_HIGH;
	load->always_swamped = load->hardest_load.own >= FLAT_OUT;
	EACH_SLICE(span, inquiry) {
		struct change hardest = task_change(span, load->hardest);
		load->always_swamped &= task_load(hardest).own >= FLAT_OUT &&
			change_level(hardest, TASK_EXCLUSIVE_USED) > 0;
		bool held = false;
		for (uint32_t i = 0; load->always_held && !held && i < stage->info.parallelism; i++)
			held = task_load(task_change(span, roster_task(inquiry->roster, stage, i)))
					.held > BACKPRESSURE_HIGH;
		load->always_held = held;
	}
}

static void weigh(const struct inquiry *inquiry, const struct weir_stage *stage) {
	struct stage_load *sum = load_of(inquiry, stage);
	sum->hardest = sum->most_held = roster_task(inquiry->roster, stage, 0);
	EACH_TASK(task, inquiry->roster, stage) {
		struct change change = task_change(inquiry->window, task);
		struct task_load load = task_load(change);
		if (load.own > sum->hardest_load.own) {
			sum->hardest = task;
			sum->hardest_load = load;
		}
		if (load.held > sum->held) {
			sum->most_held = task;
			sum->held = load.held;
		}
		sum->held_sum += load.held;
		sum->busy = fmax(sum->busy, load.busy);
		sum->core = fmax(
			sum->core,
			inquiry->shares
				[task->worker * inquiry->job->stage_count + stage->info.index]);
		sum->records_in += change_rate(change, TASK_RECORDS_IN);
		sum->records_out += change_rate(change, TASK_RECORDS_OUT);
	}
	weigh_slices(inquiry, stage);
}

static bool open_window(struct inquiry *inquiry) {
	uint64_t interval = inquiry->roster->interval;
	inquiry->slice = max_u64(SLICE / interval, 1);
	uint32_t slices = max_u64(WINDOW / (inquiry->slice * interval), SLICES_MIN);
	inquiry->window = (struct span){inquiry->picture, 0, slices * inquiry->slice};
	for (uint32_t node = 0; node < inquiry->job->node_count; node++)
		if (inquiry->picture->readings[node][inquiry->window.older] == NULL)
			return false;
	inquiry->shares = span_worker_shares(inquiry->window);
	inquiry->stages = calloc(inquiry->job->stage_count + 1, sizeof(*inquiry->stages));
	if (inquiry->shares == NULL || inquiry->stages == NULL)
		return false;
	for (uint32_t i = 0; i < inquiry->job->stage_count; i++)
		weigh(inquiry, &inquiry->job->stages[i]);
	return true;
}

// NULL unless a worker is short of CPU.
static json_t *starvation(const struct inquiry *inquiry) {
	for (uint32_t node = 0; node < inquiry->job->node_count; node++)
		for (uint32_t i = 0; i < inquiry->job->nodes[node].worker_count; i++)
			if (preempted_share(inquiry, node, i) >= STARVED)
				return json_sprintf(
					"No findings in the job, but other threads have the CPU of "
					"worker %u on node %s %.0f%% of the time.",
					i, inquiry->job->nodes[node].name,
					100 * fmin(preempted_share(inquiry, node, i), 1));
	return NULL;
}

static json_t *all_clear(const struct inquiry *inquiry) {
	const struct weir_stage *busiest = NULL;
	double most = BACKPRESSURE_HIGH;
	bool held = false;
	for (uint32_t i = 0; i < inquiry->job->stage_count; i++) {
		const struct stage_load *load = &inquiry->stages[i];
		double work = fmin(fmax(load->core, load->hardest_load.own), 1);
		held |= load->always_held;
		if (work > most) {
			busiest = &inquiry->job->stages[i];
			most = work;
		}
	}
	if (busiest != NULL)
		return json_sprintf(
			"No findings: no stage is far behind the rest. The busiest is %s, at "
			"%.0f%%.",
			busiest->info.name, 100 * most);
	return json_string(
		held ? "No findings: the job runs as fast as its workers can; more of them would "
		       "help."
		     : "No findings: the job keeps up with its sources.");
}

static json_t *sum_up(const struct inquiry *inquiry, bool settled) {
	const json_t *first = json_array_get(inquiry->findings, 0);
	if (first != NULL)
		return json_sprintf("%s: %s", text_at(first, "cause"), text_at(first, "evidence"));
	json_t *starved = settled ? starvation(inquiry) : NULL;
	if (settled)
		return starved != NULL ? starved : all_clear(inquiry);
	if (inquiry->picture->silence != 0)
		return json_sprintf(
			"Node %s has just fallen silent.",
			inquiry->job->nodes[inquiry->picture->silent_node].name);
	return json_string(
		inquiry->picture->running ? "The job has not run long enough to tell."
					  : "The job is waiting for a node.");
}

static void blame_silence(struct inquiry *inquiry) {
	const struct picture *picture = inquiry->picture;
	const struct node *nodes = inquiry->job->nodes;
	if (picture->silence >= SILENCE_MAX)
		inquiry_find(
			inquiry, CAUSE_NETWORK, NULL, picture->silent_node,
			json_sprintf(
				"Node %s has heard nothing from node %s for %s.", nodes[0].name,
				nodes[picture->silent_node].name,
				human_duration(picture->silence).text),
			json_string("It is dead, paused or cut off. See its log."));
}

// Of a node that is heard. That may be the doing of a task that holds up a checkpoint, so it is
// named last.
static void examine_reports(struct inquiry *inquiry) {
	const struct picture *picture = inquiry->picture;
	const struct reading *own = picture->readings[0][0];
	for (uint32_t node = 1; picture->running && own != NULL && node < inquiry->job->node_count;
	     node++) {
		const struct reading *last = picture->readings[node][0];
		uint64_t silence = own->time - min_u64(own->time, last != NULL ? last->time : 0);
		if (silence >= UNREPORTED_READINGS * inquiry->roster->interval)
			inquiry_find(
				inquiry, CAUSE_NETWORK, NULL, node,
				json_sprintf(
					"Node %s has not reported for %s.",
					inquiry->job->nodes[node].name,
					human_duration(silence).text),
				json_string(
					"It is alive, but an operator may be blocking the first "
					"worker of that node or of the first. See the log."));
	}
}

static void examine_all(struct inquiry *inquiry, bool settled) {
	if (settled)
		examine_flow(inquiry);
	examine_checkpoints(inquiry);
	if (settled)
		examine_loss(inquiry);
	examine_reports(inquiry);
}

static json_t *examine(const struct picture *picture, bool names_keys) {
	struct inquiry inquiry = {
		picture, picture->roster, picture->roster->job, .findings = json_array(),
		.names_keys = names_keys};
	// Around a silent node everything stalls, and its readings are stale, so nothing else
	// counts.
	bool settled = picture->running && picture->silence == 0 && open_window(&inquiry);
	if (picture->silence != 0)
		blame_silence(&inquiry);
	else
		examine_all(&inquiry, settled);
	json_t *verdict = sum_up(&inquiry, settled);
	free(inquiry.shares);
	free(inquiry.stages);
	return json_pack(
		"{sosbso}", "findings", inquiry.findings, "settled", settled, "verdict", verdict);
}

json_t *diagnose(const struct picture *picture) {
	return examine(picture, false);
}

json_t *diagnose_with_keys(const struct picture *picture) {
	return examine(picture, true);
}
