// The cache on a real RocksDB, with tables so small that nearly every step turns them over,
// against a plain array.
#include "control/checkpoint/state_blobs.h"
#include "dataplane/base/units.h"
#include "dataplane/state/cache.h"
#include "drivers/state/rocksdb.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <semaphore.h>

#define KEYS 6000
#define LONG_KEY 40000
#define MEMORY MIB

static struct rocksdb_factory stores;
static struct state_backend *cache;
static struct weir_error error;
static sem_t woken;
static uint64_t model[KEYS]; // 0 for a key that has not been looked up
static unsigned seed = 1;

#define must(call) cr_assert((call) >= 0, "%s", error.text)

static uint32_t below(uint32_t bound) {
	return rand_r(&seed) % bound;
}

// Key 0 is empty, and a few are larger than a page.
static struct weir_record key_of(uint32_t number) {
	static uint8_t *keys[KEYS];
	uint32_t size = number == 0 ? 0 : number % 1500 == 1 ? LONG_KEY : 4 + number % 30;
	if (keys[number] == NULL)
		keys[number] = memcpy(calloc(1, size + sizeof(number)), &number, sizeof(number));
	return (struct weir_record){keys[number], .key_size = size};
}

static void wake(void *unused) {
	(void)unused;
	sem_post(&woken);
}

static struct state_backend *new_cache(void) {
	struct state_backend *made = cache_new(
		&stores.factory, (struct kv_config){sizeof(uint64_t), MEMORY, 1, wake}, seed,
		&error);
	cr_assert(made != NULL, "%s", error.text);
	return made;
}

static void start(void) {
	scratch_enter();
	sem_init(&woken, 0, 0);
	rocksdb_factory_init(&stores, "work");
	cache = new_cache();
}

TestSuite(state_cache, .init = start, .fini = scratch_leave);

// What the task does between two callbacks.
static int end_callback(void) {
	while (cache->ops->advance(cache, &error) == 0) {
		if (!cache->waits)
			return 0;
		sem_wait(&woken);
	}
	return -1;
}

// With `gives_up`, it drops the rest of the batch, some of whose keys will have been fetched.
static int add_some(bool gives_up) {
	uint32_t numbers[600] = {0};
	struct weir_record records[COUNT_OF(numbers)];
	struct weir_batch batch = {records, .count = 1 + below(COUNT_OF(numbers))};
	for (uint32_t i = 0; i < batch.count; i++)
		records[i] = key_of(numbers[i] = below(below(2) ? KEYS : 50));
	for (uint32_t done = 0; done < batch.count;) {
		void *values[WEIR_STATE_BATCH];
		struct weir_batch rest = weir_batch_slice(&batch, done, batch.count - done);
		int ready = cache->ops->lookup(cache, &rest, values, &error);
		must(ready);
		for (int i = 0; i < ready && done < batch.count; i++, done++)
			if (++*(uint64_t *)values[i] != ++model[numbers[done]])
				cr_assert_fail("key %u has a wrong value", numbers[done]);
		if (end_callback() < 0)
			return -1;
		if (ready == 0 && gives_up)
			break;
	}
	return 0;
}

// Takes a run of items, deals with some, and goes back to the rest. False at the end.
static bool walk_some(uint64_t *cursor, bool *seen) {
	struct weir_state_item items[300];
	uint64_t cursors[COUNT_OF(items) + 1] = {*cursor};
	uint32_t count = 0;
	enum weir_walk walk = WEIR_WALK_ITEM;
	while (count < COUNT_OF(items) &&
	       (walk = cache->ops->next(cache, cursor, &items[count], &error)) == WEIR_WALK_ITEM)
		cursors[++count] = *cursor;
	must(walk);
	uint32_t taken = below(3) == 0 ? below(count + 1) : count;
	for (uint32_t i = 0; i < taken; i++) {
		uint32_t number = 0;
		memcpy(&number, items[i].key.data, min_u64(items[i].key.size, sizeof(number)));
		if (seen[number] || model[number] == 0 ||
		    items[i].key.size != key_of(number).key_size ||
		    ++*(uint64_t *)items[i].value != ++model[number])
			cr_assert_fail("the walk is wrong about key %u", number);
		seen[number] = true;
	}
	*cursor = cursors[taken];
	must(end_callback());
	return walk != WEIR_WALK_END || taken < count;
}

static void walk_all(bool while_adding) {
	bool seen[KEYS] = {0};
	bool existed[KEYS];
	for (uint32_t i = 0; i < KEYS; i++)
		existed[i] = model[i] != 0;
	for (uint64_t cursor = 0; walk_some(&cursor, seen);)
		if (while_adding && below(4) == 0)
			must(add_some(false));
	for (uint32_t i = 0; i < KEYS; i++)
		if (existed[i] && !seen[i])
			cr_assert_fail("the walk missed key %u", i);
}

// Goes on changing the state while its snapshot is written, and then rolls back to the snapshot.
static void save_and_restore(struct storage *storage, uint64_t id) {
	static uint64_t saved[KEYS];
	cr_assert(cache->ops->can_snapshot(cache));
	struct state_snapshot *snapshot = cache->ops->snapshot(cache, &error);
	cr_assert(snapshot != NULL && !cache->ops->can_snapshot(cache));
	memcpy(saved, model, sizeof(model));
	must(below(4) == 0 ? cache->ops->clear(cache, &error) : add_some(false));
	struct state_writer writer = {.storage = storage, {"0", 1, id}};
	must(state_write(&writer, snapshot, &error));
	snapshot->release(snapshot);
	cache->ops->free(cache);
	cache = new_cache();
	must(state_read_store(
		storage, writer.chain.blobs, cache->ops->store_to_fill(cache), &error));
	memcpy(model, saved, sizeof(model));
	json_decref(writer.chain.blobs);
}

Test(state_cache, agrees_with_a_model_through_walks_clears_and_restores) {
	struct storage *storage = storage_open("checkpoints", &error);
	for (uint32_t step = 0; step < 300; step++) {
		uint32_t choice = below(100);
		if (choice < 4) {
			walk_all(choice < 2);
		} else if (choice < 6) {
			save_and_restore(storage, step);
		} else if (choice < 8) {
			must(cache->ops->clear(cache, &error));
			memset(model, 0, sizeof(model));
		} else {
			must(add_some(choice < 30));
		}
	}
	walk_all(false);
	cache->ops->free(cache);
	shell_call("no_database_is_left");
	rocksdb_factory_close(&stores);
	shell_call("no_working_folder_is_left");
	storage->ops->free(storage);
}

Test(state_cache, a_clear_during_a_read_revives_no_key) {
	must(add_some(false));
	uint64_t cursor = 0;
	struct weir_state_item item;
	cr_assert_eq(cache->ops->next(cache, &cursor, &item, &error), WEIR_WALK_NOT_READY);
	// No write is under way, so this call starts the walk's first read.
	must(cache->ops->advance(cache, &error));

	must(cache->ops->clear(cache, &error));
	memset(model, 0, sizeof(model));
	walk_all(false);
	cache->ops->free(cache);
}

Test(state_cache, a_disk_that_fails_fails_the_task) {
	shell_call("remove_the_working_folder");
	int result = 0;
	for (int step = 0; step < 1000 && result == 0; step++)
		result = add_some(false);
	cr_assert(result < 0 && strstr(error.text, "RocksDB in work/weir-state-") != NULL);
	cache->ops->free(cache);
}
