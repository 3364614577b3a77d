// Two operators that run on the workers: `split-words` turns lines into words, and `count-words`
// counts them in keyed state. The program is the whole weir command line with these two added.
//
//   cc -O2 word_count.c -o word-count $(pkg-config --cflags --libs weir)
//   ./word-count run word_count.yaml <book.txt
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir.h>

// The output may fill up in the middle of a line. weir then passes that line again later, on the
// same input channel. So the task keeps a place for each channel: the offset in the line at which
// to continue. A checkpoint may be taken before the line comes again, so the places are saved.
static size_t places_size(const struct weir_task *task) {
	return weir_task_info(task)->channel_count * sizeof(uint32_t);
}

static int open_split(struct weir_task *task) {
	uint32_t *places = calloc(1, places_size(task));
	weir_task_set_data(task, places);
	if (places == NULL)
		return weir_fail(weir_task_error(task), "out of memory");
	const struct weir_entry *saved = NULL;
	if (weir_restored(task, &saved) == 1 && saved->bytes.size == places_size(task))
		memcpy(places, saved->bytes.data, saved->bytes.size);
	return 0;
}

static void free_data(struct weir_task *task) {
	free(weir_task_data(task));
}

static int save_places(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	struct weir_bytes places = {weir_task_data(task), places_size(task)};
	return weir_save(task, weir_task_info(task)->index, places);
}

// read-file makes each line the key of a record.
static int split_words(struct weir_task *task, const struct weir_batch *batch) {
	uint32_t *place = (uint32_t *)weir_task_data(task) + batch->channel;
	for (uint32_t i = 0; i < batch->count; i++, *place = 0) {
		struct weir_record line = weir_batch_at(batch, i);
		for (uint32_t end = *place; *place < line.key_size; *place = ++end) {
			while (end < line.key_size && !isspace(line.key[end]))
				end++;
			if (end == *place)
				continue;
			struct weir_record word = {
				.key = line.key + *place, .key_size = end - *place};
			int taken =
				weir_emit(task, &(struct weir_batch){.records = &word, .count = 1});
			if (taken <= 0)
				return taken < 0 ? -1 : (int)i;
		}
	}
	return (int)batch->count;
}

static int count_words(struct weir_task *task, const struct weir_batch *batch) {
	void *counts[WEIR_STATE_BATCH];
	int ready = weir_state_lookup(task, batch, counts);
	for (int i = 0; i < ready; i++)
		++*(uint64_t *)counts[i];
	return ready;
}

// weir calls this repeatedly once the input has ended, and each call emits one word. A count is set
// to zero once it has been emitted, so that a restore from a checkpoint taken halfway through does
// not emit it again.
static enum weir_step emit_counts(struct weir_task *task) {
	uint64_t *cursor = weir_task_data(task);
	uint64_t next = *cursor;
	struct weir_state_item item;
	enum weir_walk walk = weir_state_next(task, &next, &item);
	if (walk == WEIR_WALK_FAILED || walk == WEIR_WALK_END)
		return walk == WEIR_WALK_END ? WEIR_STEP_DONE : WEIR_STEP_FAILED;
	if (walk == WEIR_WALK_ITEM && *(uint64_t *)item.value > 0) {
		char count[24];
		int size = snprintf(count, sizeof(count), "%" PRIu64, *(uint64_t *)item.value);
		struct weir_record row = {item.key.data, (uint8_t *)count, item.key.size, size};
		int taken = weir_emit(task, &(struct weir_batch){.records = &row, .count = 1});
		if (taken <= 0)
			return taken < 0 ? WEIR_STEP_FAILED : WEIR_STEP_MORE;
		*(uint64_t *)item.value = 0;
	}
	*cursor = next;
	return WEIR_STEP_MORE;
}

static int open_count(struct weir_task *task) {
	weir_task_set_data(task, calloc(1, sizeof(uint64_t)));
	if (weir_task_data(task) == NULL)
		return weir_fail(weir_task_error(task), "out of memory");
	return weir_describe_columns(task, "word", "count");
}

static const struct weir_operator split_operator = {
	.name = "split-words",
	.help = "Makes a record of each word in a line",
	.traits = WEIR_SETS_KEYS,
	.open = open_split,
	.close = free_data,
	.process = split_words,
	.snapshot = save_places,
};

static const struct weir_operator count_operator = {
	.name = "count-words",
	.help = "Gives each word with its count",
	.traits = WEIR_KEYED | WEIR_KEYS_ONLY,
	.state_size = sizeof(uint64_t),
	.open = open_count,
	.close = free_data,
	.process = count_words,
	.produce = emit_counts,
};

int main(int argc, char **argv) {
	const struct weir_operator *const operators[] = {&split_operator, &count_operator, NULL};
	return weir_main(argc, argv, operators);
}
