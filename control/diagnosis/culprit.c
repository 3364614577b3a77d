// Tells why a stage is behind: one task has more than its share, something upstream multiplies the
// records, or it is simply slow.
#include "control/base/json.h"
#include "control/diagnosis/inquiry.h"

#include <math.h>

// The fullest task's records over the mean of the others: with a hot key to show, and without.
#define SKEW_WITH_KEY 1.3
#define SKEW_PLAIN 2.5
#define HOT_SHARE 0.15
#define FAN_OUT 4
// In a job that runs flat out, some stage is the slowest. It is a finding only if it takes this
// many times as much of a core as the stages that feed it.
#define IMBALANCE 4

static json_t *describe_wait(const struct inquiry *inquiry, const struct weir_stage *sender) {
	if (sender == NULL)
		return json_string("its input is queuing up");
	return json_sprintf(
		"%s is backpressured %.0f%% of the time", sender->info.name,
		100 * load_of(inquiry, sender)->held);
}

static json_t *describe_keys(const struct inquiry *inquiry, const json_t *keys) {
	if (keys != NULL && !inquiry->names_keys)
		return json_sprintf(
			" One key has %.0f%% of its records; weir diagnose names it while the job "
			"runs",
			100 * number_at(json_array_get(keys, 0), "share"));
	json_t *text = json_string("");
	for (size_t i = 0; i < json_array_size(keys); i++) {
		const json_t *key = json_array_get(keys, i);
		json_replace(
			&text,
			json_sprintf(
				"%s%s%s (%.0f%% of its records)", json_string_value(text),
				i > 0                               ? ", "
					: json_array_size(keys) > 1 ? " Its hot keys are "
								    : " Its hot key is ",
				text_at(key, "key"), 100 * number_at(key, "share")));
	}
	return text;
}

static bool blame_skew(struct inquiry *inquiry, const struct weir_stage *stage, const char *wait) {
	const struct stage_load *load = load_of(inquiry, stage);
	if (stage->info.parallelism == 1)
		return false;
	struct change change = task_change(inquiry->window, load->hardest);
	double own = change_rate(change, TASK_RECORDS_IN);
	double others = fmax(load->records_in - own, 0) / (stage->info.parallelism - 1);
	json_t *keys = picture_hot_keys(inquiry->picture, load->hardest);
	bool hot = number_at(json_array_get(keys, 0), "share") >= HOT_SHARE;
	// A few records fall unevenly by chance.
	bool significant = (own - others) * change.seconds > 4 * sqrt(own * change.seconds);
	if (!significant || own < others * (hot ? SKEW_WITH_KEY : SKEW_PLAIN))
		return false;
	json_t *named = describe_keys(inquiry, keys);
	json_t *finding = inquiry_find(
		inquiry, CAUSE_SKEW, load->hardest, load->hardest->node,
		json_sprintf(
			"Task %u of %s takes %.0f%% of the stage's records (%s, against %s for the "
			"others on average) and is busy %.0f%% of the time; %s.%s%s",
			load->hardest->index, stage->info.name, 100 * own / load->records_in,
			human_rate(own).text, human_rate(others).text,
			100 * load->hardest_load.busy, wait, json_string_value(named),
			keys != NULL ? "." : ""),
		json_string(
			hot ? "More tasks will not help, as a key stays in one task. Aggregate "
			      "before the exchange (combine: true), split the hot key with a "
			      "suffix, or use exchange: rebalance if the stage needs no keys."
			    : "Spread the input evenly: choose a key with more values, or use "
			      "exchange: rebalance if the stage needs no keys."));
	if (keys != NULL && inquiry->names_keys)
		json_object_set(finding, "keys", keys);
	json_decref(named);
	return true;
}

static bool multiplies(struct inquiry *inquiry, const struct weir_stage *stage) {
	double totals[TASK_BYTES_OUT + 1] = {0};
	EACH_TASK(task, inquiry->roster, stage)
	for (int column = 0; column <= TASK_BYTES_OUT; column++)
		totals[column] += change_level(task_change(inquiry->window, task), column);
	double records = ratio_of(totals[TASK_RECORDS_OUT], totals[TASK_RECORDS_IN]);
	// The bytes that go out count once for each partitioner.
	uint32_t partitioners = inquiry->roster->plan->stages[stage->info.index].partitioners;
	double bytes = ratio_of(totals[TASK_BYTES_OUT], totals[TASK_BYTES_IN] * partitioners);
	const struct stage_load *load = load_of(inquiry, stage);
	if (fmax(records, bytes) < FAN_OUT || load->records_out == 0)
		return false;
	const struct roster_task *task = load->held > 0 ? load->most_held : load->hardest;
	inquiry_find(
		inquiry, CAUSE_FAN_OUT, task, task->node,
		json_sprintf(
			"%s emits %.1f %s for each one that it takes in (%s records in, %s out), "
			"more than the job can carry.",
			stage->info.name, records >= FAN_OUT ? records : bytes,
			records >= FAN_OUT ? "records" : "bytes", human_rate(load->records_in).text,
			human_rate(load->records_out).text),
		json_string("Filter or aggregate in this stage so that it emits less, or give the "
	                    "stages after it the tasks for its output."));
	return true;
}

void blame_fan_out(struct inquiry *inquiry, const struct weir_stage *stage) {
	// Inputs have lower numbers, so one pass downward reaches all that is upstream.
	bool upstream[STAGES_MAX] = {0};
	upstream[stage->info.index] = true;
	for (uint32_t i = stage->info.index + 1; i-- > 0;) {
		const struct weir_stage *each = &inquiry->job->stages[i];
		if (!upstream[i] || multiplies(inquiry, each))
			continue;
		for (uint32_t input = 0; input < each->info.input_count; input++)
			upstream[each->info.inputs[input].stage->info.index] = true;
	}
}

static bool is_balanced(const struct inquiry *inquiry, const struct weir_stage *stage) {
	const struct stage_load *load = load_of(inquiry, stage);
	double feeding = 0;
	for (uint32_t i = 0; i < stage->info.input_count; i++)
		feeding += load_of(inquiry, stage->info.inputs[i].stage)->core;
	return load->hardest_load.turns >= load->hardest_load.own / 2 &&
		load->core < IMBALANCE * feeding;
}

// A task that works only part of the time may just be kept from its CPU.
static bool is_starved(const struct inquiry *inquiry, const struct weir_stage *stage) {
	const struct stage_load *load = load_of(inquiry, stage);
	struct task_place place = stage->places[load->hardest->index];
	return fmax(load->core, load->hardest_load.own) < WORKS_HARD &&
		preempted_share(inquiry, place.node, place.worker) >= STARVED;
}

static const char *slow_advice(const struct inquiry *inquiry, const struct weir_stage *stage) {
	const struct stage_load *load = load_of(inquiry, stage);
	double others = 0;
	EACH_TASK(task, inquiry->roster, stage)
	if (task != load->hardest)
		others = fmax(others, task_load(task_change(inquiry->window, task)).own);
	if (stage->info.parallelism > 1 && others < load->hardest_load.own / 2)
		return "This task alone is slow, though it has no more records than the others. "
		       "Look at its node, and at what its records cost.";
	for (uint32_t i = 0; i < stage->info.input_count; i++)
		if (stage->info.inputs[i].exchange == WEIR_BROADCAST)
			return "Every task gets every record of a broadcast, so more tasks will "
			       "not help. Make the work for a record cheaper, or partition the "
			       "input.";
	if (stage->info.op->run != NULL)
		return "The sink's thread cannot keep up. Check the disk or the system that it "
		       "writes to, or raise the stage's parallelism.";
	if (load->hardest_load.turns >= load->hardest_load.own / 2)
		return "The stage uses up its workers. Give it more workers or nodes, or profile a "
		       "worker with perf and make the operator cheaper.";
	return "Raise the stage's parallelism, or make its work for a record shorter.";
}

static void blame_slow(struct inquiry *inquiry, const struct weir_stage *stage, const char *wait) {
	const struct stage_load *load = load_of(inquiry, stage);
	struct change change = task_change(inquiry->window, load->hardest);
	double records = change_rate(change, TASK_RECORDS_IN);
	json_t *pace = records > 0
		? json_sprintf(
			  "takes %s for each record",
			  human_duration((uint64_t)(load->hardest_load.own * SECOND / records))
				  .text)
		: json_string("has taken no record");
	inquiry_find(
		inquiry, CAUSE_SLOW_STAGE, load->hardest, load->hardest->node,
		json_sprintf(
			"Task %u of %s is busy %.0f%% of the time and %s; %s. The stage gets "
			"through %s.",
			load->hardest->index, stage->info.name, 100 * load->hardest_load.busy,
			json_string_value(pace), wait, human_rate(load->records_in).text),
		json_string(slow_advice(inquiry, stage)));
	json_decref(pace);
}

bool blame_stage(
	struct inquiry *inquiry, const struct weir_stage *stage, const struct weir_stage *sender) {
	struct stage_load *load = load_of(inquiry, stage);
	if (load->blamed)
		return true;
	size_t before = json_array_size(inquiry->findings);
	json_t *wait = describe_wait(inquiry, sender);
	// Copies of one record make a key hot for a moment, without swamping its task.
	if (load->hardest_load.own < WORKS_HARD)
		blame_fan_out(inquiry, stage);
	if (wait != NULL && !blame_skew(inquiry, stage, json_string_value(wait))) {
		blame_fan_out(inquiry, stage);
		if (!is_balanced(inquiry, stage) && !is_starved(inquiry, stage))
			blame_slow(inquiry, stage, json_string_value(wait));
	}
	json_decref(wait);
	return load->blamed = json_array_size(inquiry->findings) > before;
}
