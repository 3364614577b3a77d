// A weir program whose operator counts records in state that is not under their own keys.
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir.h>

#define NAME_MAX_SIZE 64

// Where the count of a record with key K is kept.
enum style {
	SUFFIX,   // under "K:x"
	EXPLICIT, // the same, through weir_state_lookup_for
	LATE,     // under K itself, or under "K:x" for a key that starts with "z"
	PREFIX,   // under K's first byte, which many keys share
	CONSTANT, // under one name for all keys
};

static const char *const styles[] = {"suffix", "explicit", "late", "prefix", "constant", NULL};

static int prepare(struct weir_stage *stage, struct weir_error *error) {
	(void)error;
	if (weir_option_integer(stage, "keyed"))
		weir_stage_add_traits(stage, WEIR_KEYED);
	return 0;
}

static int open_task(struct weir_task *task) {
	weir_task_set_data(task, calloc(1, sizeof(uint64_t)));
	return weir_task_data(task) != NULL ? 0 : -1;
}

static void close_task(struct weir_task *task) {
	free(weir_task_data(task));
}

static struct weir_record state_key(enum style style, struct weir_record record, char *name) {
	if (style == LATE && record.key[0] != 'z')
		return record;
	int length = style == CONSTANT ? 0 : style == PREFIX ? 1 : (int)record.key_size;
	int size = snprintf(name, NAME_MAX_SIZE, "%.*s:x", length, record.key);
	return (struct weir_record){(const uint8_t *)name, .key_size = size};
}

static void stop_in_time(const struct weir_task *task, int records) {
	static _Atomic int64_t processed;
	const int64_t limit = weir_option_integer(weir_task_info(task)->stage, "stop-after");
	const int64_t before = atomic_fetch_add(&processed, records);
	if (before < limit && before + records >= limit)
		kill(getpid(), SIGTERM);
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	const enum style style = weir_option_integer(weir_task_info(task)->stage, "style");
	char names[WEIR_STATE_BATCH][NAME_MAX_SIZE];
	struct weir_record records[WEIR_STATE_BATCH];
	void *values[WEIR_STATE_BATCH];
	int done = 0;
	for (int ready = 1; ready > 0 && done < (int)batch->count; done += ready) {
		const struct weir_batch rest = weir_batch_slice(batch, done, batch->count - done);
		struct weir_batch keys = {records};
		for (; keys.count < rest.count && keys.count < WEIR_STATE_BATCH; keys.count++)
			records[keys.count] = state_key(
				style, weir_batch_at(&rest, keys.count), names[keys.count]);
		ready = style == EXPLICIT ? weir_state_lookup_for(task, &rest, &keys, values)
					  : weir_state_lookup(task, &keys, values);
		if (ready < 0)
			return -1;
		for (int i = 0; i < ready; i++)
			++*(uint64_t *)values[i];
	}
	stop_in_time(task, done);
	return done;
}

static enum weir_step produce(struct weir_task *task) {
	uint64_t *cursor = weir_task_data(task);
	uint64_t next = *cursor;
	struct weir_state_item item;
	enum weir_walk walk = weir_state_next(task, &next, &item);
	if (walk != WEIR_WALK_ITEM)
		return walk == WEIR_WALK_END ? WEIR_STEP_DONE : WEIR_STEP_MORE;
	unsigned long *count = item.value;
	char text[24];
	const struct weir_record record = {
		item.key.data, (const uint8_t *)text, item.key.size,
		snprintf(text, sizeof(text), "%lu", *count)};
	weir_describe_columns(task, "name", "count");
	if (*count == 0 || weir_emit(task, &(struct weir_batch){&record, .count = 1}) == 1) {
		*count = 0;
		*cursor = next;
	}
	return WEIR_STEP_MORE;
}

int main(int argc, char **argv) {
	static const struct weir_option options[] = {
		{"style", WEIR_CHOICE, "suffix", styles},
		{"keyed", WEIR_BOOLEAN, "true"},
		{"stop-after", WEIR_INTEGER, .tuning = true},
		{NULL}};
	static const struct weir_operator tally = {
		"tally",
		.options = options,
		.state_size = sizeof(uint64_t),
		.prepare = prepare,
		.open = open_task,
		.close = close_task,
		.process = process,
		.produce = produce};
	return weir_main(argc, argv, (const struct weir_operator *[]){&tally, NULL});
}
