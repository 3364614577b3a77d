#include "control/checkpoint/state_blobs.h"
#include "dataplane/state/pages.h"

#include <criterion/criterion.h>

static struct weir_error error;

// Adds 1 to each of `count` keys from `first` on. Their sizes vary, up to more than a page.
static void count_keys(struct keyed_state *state, uint32_t first, uint32_t count) {
	static uint8_t key[2 * STATE_PAGE_SIZE];
	for (uint32_t number = first; number < first + count; number++) {
		memcpy(key, &number, sizeof(number));
		const struct weir_record record = {
			key, NULL, number % 1000 == 0 ? sizeof(key) : 4 + number % 30};
		void *value = NULL;
		if (keyed_lookup(
			    state, &(struct weir_batch){&record, .count = 1}, &value, &error) != 1)
			cr_assert_fail("%s", error.text);
		++*(uint64_t *)value;
	}
}

static int collect(void *context, struct weir_bytes bytes, struct weir_error *unused) {
	(void)unused;
	buffer_append(context, bytes.data, bytes.size);
	return 0;
}

// Writes and releases the snapshot, which must hold just these keys, each counted once.
static void expect_keys(struct keyed_snapshot *snapshot, uint32_t first, uint32_t count) {
	struct buffer written = {0};
	cr_assert_eq(keyed_write(snapshot, 0, collect, &written, &error), 0);
	keyed_release(snapshot);
	struct weir_bytes rest = buffer_bytes(&written);
	uint32_t wanted = first;
	for (uint32_t size; bytes_read(&rest, &size, sizeof(size)); wanted++) {
		uint32_t number = 0;
		uint64_t value = 0;
		memcpy(&number, bytes_take(&rest, size), sizeof(number));
		bytes_read(&rest, &value, sizeof(value));
		if (number != wanted || value != 1)
			cr_assert_fail(
				"key %u has %lu, where key %u is due", number, value, wanted);
	}
	cr_assert_eq(wanted, first + count);
	buffer_free(&written);
}

Test(keyed, clearing_spares_a_snapshot_and_keeps_memory_flat) {
	enum { KEYS = 20000 };
	struct keyed_state *state = keyed_new(sizeof(uint64_t), 1, &error);
	size_t slabs = 0;
	for (uint32_t round = 0; round < 20; round++) {
		uint32_t first = round * 2 * KEYS;
		count_keys(state, first, KEYS);
		cr_assert(keyed_can_snapshot(state));
		struct keyed_snapshot *snapshot = keyed_take_snapshot(state, &error);
		count_keys(state, first + KEYS / 2, KEYS); // copies some pages and adds others
		cr_assert_eq(keyed_clear(state, &error), 0);
		count_keys(state, first + KEYS, KEYS);
		cr_assert_eq(keyed_clear(state, &error), 0);
		expect_keys(snapshot, first, KEYS);
		slabs = round < 2 ? state->memory.slabs.size : slabs;
		cr_assert_eq(state->memory.slabs.size, slabs);
	}
	keyed_free(state);
}

Test(keyed, a_checkpoint_after_clearing_builds_on_none_before) {
	struct keyed_state *state = keyed_new(sizeof(uint64_t), 1, &error);
	for (uint32_t generation = 1; generation <= 4; generation++) {
		if (generation == 3)
			keyed_clear(state, &error);
		count_keys(state, generation * 10, 10);
		cr_assert(keyed_can_snapshot(state));
		struct keyed_snapshot *snapshot = keyed_take_snapshot(state, &error);
		for (uint32_t base = 1; base < generation; base++)
			cr_assert_eq(
				chain_base(&(struct chain){.generation = base}, snapshot),
				base < 3 && generation >= 3 ? 0 : base);
		keyed_release(snapshot);
	}
	keyed_free(state);
}
