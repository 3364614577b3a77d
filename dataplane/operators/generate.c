// Makes numbered records. The numbers are cut into ranges, the splits, and each task works through
// its own in rising order.
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/format/input_schema.h"
#include "dataplane/graph/stage.h"
#include "dataplane/operators/pattern.h"
#include "dataplane/operators/synthetic.h"

#include <stdlib.h>

// A savepoint can be restored with as many tasks as there are splits.
#define SPLITS_MIN 64
#define BATCH 256
#define CALL_BYTES (32 * KIB)
// After a stall, the generator makes up for at most this much lost time.
#define CATCH_UP (20 * MILLISECOND)
#define PACING_STEP (100 * MICROSECOND)

struct range {
	uint64_t next;
	uint64_t end;
};

struct number_split {
	uint32_t id;
	struct range range;
};

struct generator {
	const struct pattern *pattern;
	uint64_t origin;
	double interval; // nanoseconds for each record; 0 for no limit
	double due;      // of the next record, after `start`
	uint64_t start;
	uint32_t current;
	uint32_t split_count;
	struct number_split splits[];
};

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	int64_t record_size = weir_option_integer(stage, "record-size");
	if (record_size > weir_stage_info(stage)->record_max)
		return weir_reject_option(
			stage, "record-size", error,
			"record-size is above records.max-size (%u bytes)",
			weir_stage_info(stage)->record_max);
	struct pattern *pattern = aligned_alloc(_Alignof(struct pattern), sizeof(*pattern));
	if (pattern == NULL)
		return error_no_memory(error);
	pattern_init(
		pattern, record_size, weir_option_integer(stage, "keys"),
		weir_option_number(stage, "skew"));
	weir_stage_set_data(stage, pattern);
	if (!weir_option_given(stage, "records"))
		weir_stage_add_traits(stage, WEIR_ENDLESS);
	return 0;
}

static int inspect(struct weir_stage *stage, struct weir_error *error) {
	if (weir_stage_info(stage)->values_summed)
		return weir_reject_option(
			stage, NULL, error, "generate makes no numbers for a sum to add up");
	const struct schema undescribed = schema_decode((struct weir_bytes){0});
	schema_encode(&undescribed, &stage->expected_output);
	return stage->expected_output.failed ? error_no_memory(error) : 0;
}

static int by_id(const void *a, const void *b) {
	return (int)((const struct number_split *)a)->id -
		(int)((const struct number_split *)b)->id;
}

static void cut_splits(struct generator *generator, const struct weir_task_info *info) {
	uint32_t tasks = weir_stage_info(info->stage)->parallelism;
	uint32_t splits = generator->split_count * tasks;
	unsigned __int128 total = weir_option_given(info->stage, "records")
		? (uint64_t)weir_option_integer(info->stage, "records")
		: PATTERN_NUMBERS;
	for (uint32_t i = 0; i < generator->split_count; i++) {
		uint32_t id = i * tasks + info->index;
		generator->splits[i] =
			(struct number_split){id, {total * id / splits, total * (id + 1) / splits}};
	}
}

static int open_task(struct weir_task *task) {
	const struct weir_task_info *info = weir_task_info(task);
	uint32_t tasks = weir_stage_info(info->stage)->parallelism;
	const struct weir_entry *entries = NULL;
	size_t restored = weir_restored(task, &entries);
	size_t count = info->run->restored != 0 ? restored : (SPLITS_MIN + tasks - 1) / tasks;
	struct generator *generator =
		calloc(1, sizeof(*generator) + count * sizeof(struct number_split));
	if (generator == NULL)
		return error_no_memory(weir_task_error(task));
	weir_task_set_data(task, generator);
	generator->pattern = weir_stage_data(info->stage);
	generator->origin = (uint64_t)info->index << PATTERN_NUMBER_BITS;
	generator->split_count = count;
	if (weir_option_given(info->stage, "rate"))
		generator->interval =
			(double)SECOND * tasks / weir_option_number(info->stage, "rate");
	if (info->run->restored == 0)
		cut_splits(generator, info);
	for (size_t i = 0; i < restored; i++) {
		if (entries[i].bytes.size != sizeof(struct range))
			return weir_fail(
				weir_task_error(task), "the saved position is not a generator's");
		generator->splits[i].id = entries[i].id;
		memcpy(&generator->splits[i].range, entries[i].bytes.data, sizeof(struct range));
	}
	qsort(generator->splits, count, sizeof(struct number_split), by_id);
	return 0;
}

static void close_task(struct weir_task *task) {
	free(weir_task_data(task));
}

// How many records the rate allows now.
static uint64_t records_due(struct generator *generator, uint64_t now) {
	if (generator->interval == 0)
		return UINT64_MAX;
	if (generator->start == 0)
		generator->start = now;
	double elapsed = (double)(now - generator->start);
	if (generator->due < elapsed - CATCH_UP)
		generator->due = elapsed - CATCH_UP;
	return generator->due > elapsed
		? 0
		: 1 + (uint64_t)((elapsed - generator->due) / generator->interval);
}

static enum weir_step produce(struct weir_task *task) {
	struct generator *generator = weir_task_data(task);
	const struct pattern *pattern = generator->pattern;
	struct range *range = NULL;
	for (;; generator->current++) {
		if (generator->current == generator->split_count)
			return WEIR_STEP_DONE;
		range = &generator->splits[generator->current].range;
		if (range->next < range->end)
			break;
	}
	uint64_t wanted = min_u64(records_due(generator, weir_now(task)), range->end - range->next);
	if (wanted == 0) {
		weir_wake_at(
			task,
			max_u64(generator->start + (uint64_t)generator->due + 1,
		                weir_now(task) + PACING_STEP));
		return WEIR_STEP_WAIT;
	}
	wanted = clamp_u64(CALL_BYTES / pattern->record_size, 1, wanted);
	for (int taken = 1; wanted > 0 && taken > 0; wanted -= taken) {
		_Alignas(64) uint64_t keys[BATCH];
		_Alignas(64) uint8_t *values[BATCH];
		uint32_t count = min_u64(wanted, BATCH);
		pattern_keys(pattern, range->next, count, keys);
		taken = weir_reserve(
			task, keys, sizeof(*keys), pattern->record_size - sizeof(*keys), count,
			values);
		if (taken < 0)
			return WEIR_STEP_FAILED;
		pattern_fill(pattern, generator->origin + range->next, taken, values);
		range->next += taken;
		generator->due += taken * generator->interval;
	}
	return WEIR_STEP_MORE;
}

static int snapshot(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	const struct generator *generator = weir_task_data(task);
	for (uint32_t i = 0; i < generator->split_count; i++) {
		const struct number_split *split = &generator->splits[i];
		if (weir_save(
			    task, split->id,
			    (struct weir_bytes){&split->range, sizeof(split->range)}) < 0)
			return -1;
	}
	return 0;
}

static const struct weir_option options[] = {
	{"records", WEIR_INTEGER, .max = PATTERN_NUMBERS,
         .help = "Records in total; endless if absent"},
	{"record-size", WEIR_SIZE, "100", .min = PATTERN_HEAD, .max = GIB,
         .help = "Key and value together"},
	{"keys", WEIR_INTEGER, "1000000", .min = 1, .help = "Distinct keys"},
	{"skew", WEIR_NUMBER, "0", .max = 1, .help = "The share of records that get key 0"},
	{"rate", WEIR_NUMBER, .min = 0.001, .tuning = true, .help = "Records a second, in total"},
	{NULL},
};

const struct weir_operator generate_operator = {
	.name = "generate",
	.help = "Makes numbered records with 8-byte keys",
	.options = options,
	.traits = WEIR_SOURCE,
	.prepare = prepare,
	.inspect = inspect,
	.release = stage_free_data,
	.open = open_task,
	.close = close_task,
	.produce = produce,
	.snapshot = snapshot,
};
