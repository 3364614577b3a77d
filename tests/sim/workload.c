#include "tests/sim/workload.h"

#include "dataplane/base/buffer.h"
#include "dataplane/base/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPLITS 12
#define BATCH 16
#define KEY_SIZE_MAX 16
#define STAGES 16
#define TRANSACTIONS_MAX 200000

struct transaction {
	uint32_t stage;
	uint64_t checkpoint;
	bool committed;
	struct buffer marks;
};

static struct {
	uint32_t counts[STAGES][2][NUMBERS_MAX];
	struct transaction transactions[TRANSACTIONS_MAX];
	uint32_t transaction_count;
	uint32_t stages_used;
} outside;

void workload_reset(void) {
	for (uint32_t i = 0; i < outside.transaction_count; i++)
		buffer_free(&outside.transactions[i].marks);
	memset(outside.counts, 0, outside.stages_used * sizeof(*outside.counts));
	outside.transaction_count = outside.stages_used = 0;
}

uint64_t workload_records(uint32_t stage, uint32_t number) {
	return outside.counts[stage][0][number];
}

uint64_t workload_total(uint32_t stage, uint32_t key) {
	return outside.counts[stage][1][key];
}

static struct weir_bytes text_bytes(const char *text) {
	return (struct weir_bytes){text, strlen(text)};
}

static uint8_t filler(uint32_t number, size_t offset) {
	return number * 7 + offset * 13 + (offset >> 8);
}

static void free_data(struct weir_task *task) {
	free(weir_task_data(task));
}

// ---- numbers: split S has the numbers S, S + SPLITS and so on ----

struct numbers {
	uint32_t next[SPLITS];
	uint32_t turn;
	bool described;
	uint8_t values[];
};

static bool owns(const struct weir_task *task, uint32_t split) {
	const struct weir_task_info *info = weir_task_info(task);
	return split % weir_stage_info(info->stage)->parallelism == info->index;
}

static uint32_t option(const struct weir_task *task, const char *name) {
	return weir_option_integer(weir_task_info(task)->stage, name);
}

static int open_numbers(struct weir_task *task) {
	struct numbers *numbers = calloc(
		1, sizeof(*numbers) + BATCH * (sizeof(struct mark) + option(task, "longest")));
	const struct weir_entry *entries = NULL;
	for (uint32_t split = 0; split < SPLITS; split++)
		numbers->next[split] = split;
	for (size_t i = weir_restored(task, &entries); i-- > 0;)
		memcpy(&numbers->next[entries[i].id], entries[i].bytes.data, sizeof(uint32_t));
	weir_task_set_data(task, numbers);
	return 0;
}

static struct weir_record
make_record(const struct weir_task *task, uint32_t number, char *key, uint8_t *value) {
	uint32_t mixed = number * 2246822519U >> 8;
	uint32_t longest = option(task, "longest");
	uint32_t size = mixed % (mixed % 16 == 0 ? longest + 1 : min_u64(longest, 40) + 1);
	memcpy(value, &(struct mark){number}, sizeof(struct mark));
	for (uint32_t i = 0; i < size; i++)
		value[sizeof(struct mark) + i] = filler(number, i);
	// Key 0 is empty.
	int key_size =
		snprintf(key, KEY_SIZE_MAX, "%.0u", workload_key(number, option(task, "keys")));
	return (struct weir_record){
		(const uint8_t *)key, value, key_size, sizeof(struct mark) + size};
}

struct number_batch {
	uint32_t split;
	uint32_t count;
	size_t values_size;
	char keys[BATCH][KEY_SIZE_MAX];
	struct weir_record records[BATCH];
};

// False once all the task's splits are at their end.
static bool next_batch(struct weir_task *task, struct number_batch *batch) {
	struct numbers *numbers = weir_task_data(task);
	uint32_t end = option(task, "records");
	uint32_t split = 0;
	for (uint32_t tried = 0;
	     split = numbers->turn++ % SPLITS, !owns(task, split) || numbers->next[split] >= end;)
		if (++tried == SPLITS)
			return false;
	*batch = (struct number_batch){split};
	for (uint32_t number = numbers->next[split]; number < end && batch->count < BATCH;
	     number += SPLITS) {
		batch->records[batch->count] = make_record(
			task, number, batch->keys[batch->count],
			numbers->values + batch->values_size);
		batch->values_size += batch->records[batch->count++].value_size;
	}
	return true;
}

static void take_from_batch(struct numbers *numbers, const struct number_batch *batch, int taken) {
	// Overwrite the values, so that the test fails if weir still points at them.
	memset(numbers->values, 0xFF, batch->values_size);
	numbers->next[batch->split] += taken * SPLITS;
}

static enum weir_step produce_numbers(struct weir_task *task) {
	struct number_batch batch;
	if (!next_batch(task, &batch))
		return WEIR_STEP_DONE;
	weir_describe(task, text_bytes("records"));
	int taken = weir_emit(task, &(struct weir_batch){batch.records, .count = batch.count});
	take_from_batch(weir_task_data(task), &batch, taken);
	return taken < 0 ? WEIR_STEP_FAILED : WEIR_STEP_MORE;
}

int numbers_send(struct weir_endpoint *endpoint, bool *finished) {
	struct numbers *numbers = weir_task_data(weir_endpoint_task(endpoint));
	struct number_batch batch;
	int result =
		numbers->described ? 0 : weir_send_description(endpoint, text_bytes("records"));
	if (result != 0)
		return result;
	numbers->described = true;
	if ((*finished = !next_batch(weir_endpoint_task(endpoint), &batch)))
		return weir_finish(endpoint);
	const struct weir_record *first = batch.records;
	const bool single = numbers->turn % 7 == 0;
	result = single
		? weir_send_record(
			  endpoint, first->key, first->key_size, first->value, first->value_size)
		: weir_send(endpoint, &(struct weir_batch){batch.records, .count = batch.count});
	if (result != 0)
		return result;
	take_from_batch(numbers, &batch, single ? 1 : (int)batch.count);
	return weir_mark(
		endpoint, batch.split,
		(struct weir_bytes){&numbers->next[batch.split], sizeof(uint32_t)});
}

static int save_numbers(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	const struct numbers *numbers = weir_task_data(task);
	for (uint32_t split = 0; split < SPLITS; split++)
		if (owns(task, split))
			weir_save(
				task, split,
				(struct weir_bytes){&numbers->next[split], sizeof(uint32_t)});
	return 0;
}

static const struct weir_option numbers_options[] = {
	{"records", WEIR_INTEGER, "1000", .max = NUMBERS_MAX},
	{"keys", WEIR_INTEGER, "100", .max = NUMBERS_MAX},
	{"longest", WEIR_INTEGER, "40"},
	{NULL},
};

static const struct weir_operator send_numbers_operator = {
	.name = "send-numbers",
	.options = numbers_options,
	.traits = WEIR_SOURCE | WEIR_PROGRAM | WEIR_IN_PLACE,
};

const struct weir_operator numbers_operator = {
	.name = "numbers",
	.options = numbers_options,
	.traits = WEIR_SOURCE,
	.open = open_numbers,
	.close = free_data,
	.produce = produce_numbers,
	.snapshot = save_numbers,
};

// ---- total ----

static int open_total(struct weir_task *task) {
	weir_task_set_data(task, calloc(1, sizeof(uint64_t)));
	return 0;
}

static int count_keys(struct weir_task *task, const struct weir_batch *batch) {
	void *values[WEIR_STATE_BATCH];
	int ready = weir_state_lookup(task, batch, values);
	for (int i = 0; i < ready; i++)
		++*(uint32_t *)values[i];
	return ready;
}

static uint32_t
combine_keys(const struct weir_stage *stage, const struct weir_batch *batch, void **results) {
	(void)stage;
	for (uint32_t i = 0; i < batch->count; i++)
		++*(uint32_t *)results[i];
	return batch->count;
}

static int
merge_counts(struct weir_task *task, const struct weir_batch *partials, uint64_t window) {
	(void)window;
	void *values[WEIR_STATE_BATCH];
	int ready = weir_state_lookup(task, partials, values);
	for (int i = 0; i < ready; i++) {
		uint32_t count = 0;
		memcpy(&count, weir_batch_at(partials, i).value, sizeof(count));
		*(uint32_t *)values[i] += count;
	}
	return ready;
}

static int prepare_total(struct weir_stage *stage, struct weir_error *error) {
	(void)error;
	weir_stage_combine(
		stage,
		weir_option_integer(stage, "combine") ? WEIR_COMBINE_ALWAYS : WEIR_COMBINE_NEVER,
		0);
	return 0;
}

static enum weir_step emit_totals(struct weir_task *task) {
	uint64_t *cursor = weir_task_data(task);
	uint64_t next = *cursor;
	struct weir_state_item item;
	enum weir_walk walk = weir_state_next(task, &next, &item);
	if (walk != WEIR_WALK_ITEM)
		return walk == WEIR_WALK_END ? WEIR_STEP_DONE : WEIR_STEP_MORE;
	char key[KEY_SIZE_MAX] = "";
	memcpy(key, item.key.data, item.key.size);
	const struct mark mark = {strtoul(key, NULL, 10), *(uint32_t *)item.value};
	const struct weir_record record = {
		item.key.data, (const uint8_t *)&mark, item.key.size, sizeof(mark)};
	weir_describe(task, text_bytes("totals"));
	if (mark.weight == 0 ||
	    weir_emit(task, &(struct weir_batch){.records = &record, .count = 1}) == 1) {
		*(uint32_t *)item.value = 0;
		*cursor = next;
	}
	return WEIR_STEP_MORE;
}

static const struct weir_operator total_operator = {
	.name = "total",
	.options = (const struct weir_option[]){{"combine", WEIR_BOOLEAN, "false"}, {NULL}},
	.traits = WEIR_KEYED,
	.state_size = sizeof(uint32_t),
	.combiner = &(const struct weir_combiner){sizeof(uint32_t), combine_keys, merge_counts},
	.prepare = prepare_total,
	.open = open_total,
	.close = free_data,
	.process = count_keys,
	.produce = emit_totals,
};

// ---- collect ----

struct collect {
	struct buffer open;    // marks
	struct buffer pending; // numbers of transactions
	bool gets_totals;
	bool described;
	uint32_t next[][SPLITS]; // by channel
};

static void commit_transaction(uint32_t number) {
	struct transaction *transaction = &outside.transactions[number];
	const struct mark *marks = (const struct mark *)transaction->marks.data;
	outside.stages_used = max_u64(outside.stages_used, transaction->stage + 1);
	for (size_t i = 0; !transaction->committed && i < transaction->marks.size / sizeof(*marks);
	     i++)
		outside.counts[transaction->stage][marks[i].weight != 0][marks[i].number] +=
			max_u64(marks[i].weight, 1);
	transaction->committed = true;
}

static int open_collect(struct weir_task *task) {
	const struct weir_entry *entries = NULL;
	weir_task_set_data(
		task,
		calloc(1,
	               sizeof(struct collect) +
	                       weir_task_info(task)->channel_count * SPLITS * sizeof(uint32_t)));
	for (size_t i = weir_restored(task, &entries); i-- > 0;) {
		struct weir_bytes numbers = entries[i].bytes;
		for (uint32_t number; bytes_read(&numbers, &number, sizeof(number));)
			commit_transaction(number);
	}
	return 0;
}

static void close_collect(struct weir_task *task) {
	struct collect *collect = weir_task_data(task);
	buffer_free(&collect->open);
	buffer_free(&collect->pending);
	free(collect);
}

static int describe_collect(struct weir_task *task, uint32_t input, struct weir_bytes description) {
	(void)input;
	struct collect *collect = weir_task_data(task);
	collect->gets_totals = bytes_equal(description, text_bytes("totals"));
	collect->described =
		collect->gets_totals || bytes_equal(description, text_bytes("records"));
	return 0;
}

static int collect_records(struct weir_task *task, const struct weir_batch *batch) {
	struct collect *collect = weir_task_data(task);
	const struct weir_stage_info *stage = weir_stage_info(weir_task_info(task)->stage);
	// An endpoint does not say by which channel records came.
	bool ordered = stage->input_count == 1 && stage->op == &collect_operator &&
		weir_stage_info(stage->inputs->stage)->op->options == numbers_options;
	for (uint32_t i = 0; i < batch->count; i++) {
		struct weir_record record = weir_batch_at(batch, i);
		struct mark mark;
		memcpy(&mark, record.value, sizeof(mark));
		bool intact = mark.number < NUMBERS_MAX;
		for (size_t at = sizeof(mark); at < record.value_size; at++)
			intact &= record.value[at] == filler(mark.number, at - sizeof(mark));
		uint32_t *next = &collect->next[batch->channel][mark.number % SPLITS];
		if (!intact || (ordered && mark.number < *next))
			return weir_fail(
				weir_task_error(task), "record %u is %s", mark.number,
				intact ? "out of order" : "altered");
		if (!collect->described || collect->gets_totals != (mark.weight != 0))
			return weir_fail(
				weir_task_error(task), "record %u has the wrong description",
				mark.number);
		*next = mark.number + 1;
		buffer_append(&collect->open, &mark, sizeof(mark));
	}
	return (int)batch->count;
}

static int prepare_commit(struct weir_task *task, uint64_t checkpoint) {
	struct collect *collect = weir_task_data(task);
	const struct weir_task_info *info = weir_task_info(task);
	if (outside.transaction_count == TRANSACTIONS_MAX)
		return weir_fail(weir_task_error(task), "too many transactions");
	if (collect->open.size > 0) {
		buffer_append(&collect->pending, &outside.transaction_count, sizeof(uint32_t));
		outside.transactions[outside.transaction_count++] = (struct transaction){
			weir_stage_info(info->stage)->index, checkpoint, false, collect->open};
		collect->open = (struct buffer){0};
	}
	return weir_save(task, info->index, buffer_bytes(&collect->pending));
}

static int commit(struct weir_task *task, uint64_t checkpoint) {
	struct buffer *pending = &((struct collect *)weir_task_data(task))->pending;
	uint32_t *numbers = (uint32_t *)pending->data;
	size_t kept = 0;
	for (size_t i = 0; i < pending->size / sizeof(*numbers); i++) {
		if (outside.transactions[numbers[i]].checkpoint <= checkpoint)
			commit_transaction(numbers[i]);
		else
			numbers[kept++] = numbers[i];
	}
	pending->size = kept * sizeof(*numbers);
	return 0;
}

const struct weir_operator collect_operator = {
	.name = "collect",
	.traits = WEIR_SINK | WEIR_COMMITS,
	.open = open_collect,
	.close = close_collect,
	.process = collect_records,
	.describe = describe_collect,
	.snapshot = prepare_commit,
	.commit = commit,
};

const struct weir_operator *const workload_operators[] = {
	&numbers_operator, &send_numbers_operator, &total_operator, &collect_operator, NULL};
