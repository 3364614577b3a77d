// The batch passes must do what one record at a time would. Where the CPU has them, these reach the
// vector versions as well as the plain ones.
#include "dataplane/base/units.h"
#include "dataplane/record/key.h"
#include "dataplane/record/route.h"
#include "dataplane/runtime/partitioner.h"
#include "dataplane/runtime/reserve.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { RECORDS_MAX = 300, CURSORS_MAX = 20, ROOM_MAX = 9216, UNTOUCHED = 77777 };

static uint32_t below(uint32_t limit) {
	return (uint32_t)random() % limit;
}

Test(partition, routes_are_those_of_each_key_alone) {
	static uint8_t keys[RECORDS_MAX * 40 + 8];
	srandom(1);
	for (size_t i = 0; i < sizeof(keys); i++)
		keys[i] = random();
	for (int trial = 0; trial < 4000; trial++) {
		const uint32_t size = trial % 2 == 0 ? 8 : below(20);
		const struct key_run run = {
			keys + below(8), below(RECORDS_MAX), size, size + below(2) * below(20)};
		const uint32_t tasks = 1 + below(trial % 3 == 0 ? KEY_GROUPS : 16);
		uint32_t routes[RECORDS_MAX];
		routes[run.count] = UNTOUCHED;
		route_keys(run, tasks, routes);
		bool same = routes[run.count] == UNTOUCHED;
		for (uint32_t i = 0; i < run.count; i++)
			same &= routes[i] ==
				group_task(
					key_group(run.first + (size_t)i * run.stride, size), tasks);
		if (!same)
			cr_assert_fail("trial %d", trial);
	}
}

// Some have no frame, and some have just the room for a whole number of records.
static struct cursor any_cursor(uint8_t *frame, uint32_t record_size) {
	const uint32_t kind = below(40);
	const uint32_t room = below(ROOM_MAX);
	if (kind == 0)
		return (struct cursor){0};
	return (struct cursor){
		frame + ROOM_MAX - (kind % 2 ? room : room - room % record_size), frame + ROOM_MAX};
}

Test(partition, reservations_are_those_of_each_record_alone) {
	static uint8_t frames[CURSORS_MAX][ROOM_MAX];
	uint32_t stopped = 0;
	srandom(2);
	for (int trial = 0; trial < 20000; trial++) {
		struct cursor cursors[CURSORS_MAX];
		struct cursor expected[CURSORS_MAX];
		const struct reservation reservation = {
			cursors, 1 + below(CURSORS_MAX), 1 + below(160), below(2)};
		for (uint32_t i = 0; i < CURSORS_MAX; i++)
			cursors[i] = expected[i] = any_cursor(frames[i], reservation.record_size);
		uint32_t routes[RECORDS_MAX];
		uint8_t *places[RECORDS_MAX];
		const uint32_t count = below(RECORDS_MAX);
		const uint32_t spread = 1 + below(reservation.cursor_count);
		for (uint32_t i = 0; i < count; i++)
			routes[i] = reservation.cursor_count - 1 - below(spread);
		places[count] = NULL;
		const uint32_t taken = reserve_room(&reservation, routes, count, places);

		bool same = places[count] == NULL;
		uint32_t fitting = 0;
		for (; fitting < count; fitting++) {
			struct cursor *cursor = &expected[routes[fitting]];
			if (cursor->end - cursor->at < reservation.record_size)
				break;
			same &= fitting < taken &&
				places[fitting] == cursor->at + reservation.offset;
			cursor->at += reservation.record_size;
		}
		if (!same || taken != fitting || memcmp(cursors, expected, sizeof(cursors)) != 0)
			cr_assert_fail("trial %d", trial);
		stopped += taken < count;
	}
	cr_assert(stopped > 2000 && stopped < 18000, "%u", stopped);
}

static bool refuse(struct open_frames *frames, uint32_t channel, uint32_t size) {
	(void)frames, (void)channel, (void)size;
	return false;
}

Test(partition, a_rebalance_deals_in_turn_across_batches_until_a_channel_is_full) {
	enum { EACH = 500 };
	static uint64_t numbers[CURSORS_MAX * EACH + RECORDS_MAX];
	static uint64_t frames[CURSORS_MAX][EACH];
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		numbers[i] = i;
	srandom(3);
	for (uint32_t channels = 1; channels <= CURSORS_MAX; channels++) {
		struct cursor cursors[CURSORS_MAX];
		for (uint32_t i = 0; i < channels; i++)
			cursors[i] = (struct cursor){
				(uint8_t *)frames[i], (uint8_t *)(frames[i] + EACH)};
		struct open_frames open = {cursors, .format = {0, 8}, .renew = refuse};
		struct partitioner partitioner = {.count = channels};
		uint32_t dealt = 0;
		for (uint32_t taken = 1; taken > 0; dealt += taken)
			taken = partitioner_scatter(
				&open, &partitioner,
				&(struct weir_batch){
					NULL, (uint8_t *)&numbers[dealt], 1 + below(RECORDS_MAX), 0,
					8});
		bool in_turn = dealt == channels * EACH;
		for (uint32_t i = 0; in_turn && i < dealt; i++)
			in_turn = frames[i % channels][i / channels] == i;
		cr_assert(in_turn, "%u channels", channels);
	}
}
