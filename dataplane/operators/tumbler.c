#include "dataplane/operators/tumbler.h"

#include "dataplane/base/units.h"

#include <stdio.h>
#include <time.h>

// Partial results leave their combiner as their window ends, and get this long to arrive.
#define GRACE_MAX (20 * MILLISECOND)
// A jump of the clock is noticed within this time.
#define LOOK_EVERY SECOND

static uint64_t grace_of(const struct tumbler *tumbler) {
	return min_u64(GRACE_MAX, tumbler->length / 4);
}

static uint64_t start_of(const struct tumbler *tumbler, uint64_t time) {
	return time - time % tumbler->length;
}

static uint64_t end_of(const struct tumbler *tumbler) {
	return tumbler->at.start + tumbler->length;
}

static uint64_t time_until(uint64_t time, uint64_t wall) {
	return min_u64(time - min_u64(time, wall), LOOK_EVERY);
}

// The earliest window that may still be opened.
static uint64_t earliest(const struct tumbler *tumbler, uint64_t wall) {
	return max_u64(
		tumbler->at.floor, start_of(tumbler, wall - min_u64(wall, grace_of(tumbler))));
}

// Totals from tasks that were in different windows all go to the latest. None of their keys has
// been emitted in it, unless it is below the floor, and then it only has rows left to emit.
void tumbler_restore(struct tumbler *tumbler, struct tumbler_position saved) {
	tumbler->at.floor = max_u64(tumbler->at.floor, saved.floor);
	if (saved.holds)
		tumbler->at.start = max_u64(tumbler->at.start, saved.start);
	tumbler->at.holds |= saved.holds;
}

struct tumbler_position tumbler_save(struct tumbler *tumbler, const struct weir_task *task) {
	// Other tasks have closed the windows in which this one had no input.
	if (!tumbler->at.holds)
		tumbler->at.floor = earliest(tumbler, weir_wall_time(task));
	return tumbler->at;
}

static void watch(struct tumbler *tumbler, struct weir_task *task, uint64_t wall) {
	uint64_t now = weir_now(task);
	tumbler->look_at = now + time_until(end_of(tumbler), wall);
	weir_set_timer(task, now + time_until(end_of(tumbler) + grace_of(tumbler), wall));
}

void tumbler_close(struct tumbler *tumbler) {
	tumbler->at.floor = max_u64(tumbler->at.floor, end_of(tumbler));
}

bool tumbler_admit(struct tumbler *tumbler, struct weir_task *task, uint64_t carried) {
	if (tumbler->at.holds && weir_now(task) < tumbler->look_at)
		return true;
	uint64_t wall = weir_wall_time(task);
	// A sender's clock may be ahead, and must not drag this task's windows along.
	uint64_t wanted = min_u64(carried, start_of(tumbler, wall));
	if (!tumbler->at.holds) {
		tumbler->at.start = max_u64(wanted, earliest(tumbler, wall));
		tumbler->at.holds = true;
	} else if (wanted > tumbler->at.start) {
		tumbler_close(tumbler);
		weir_set_timer(task, 0);
		return false;
	}
	watch(tumbler, task, wall);
	return true;
}

bool tumbler_is_due(struct tumbler *tumbler, struct weir_task *task) {
	if (!tumbler->at.holds || tumbler->at.floor > tumbler->at.start)
		return tumbler->at.holds;
	uint64_t wall = weir_wall_time(task);
	if (wall >= end_of(tumbler) + grace_of(tumbler))
		return true;
	watch(tumbler, task, wall);
	return false;
}

struct weir_bytes tumbler_format(const struct tumbler *tumbler, char text[WINDOW_TEXT_MAX]) {
	time_t seconds = (time_t)(tumbler->at.start / SECOND);
	struct tm parts;
	size_t size = strftime(text, WINDOW_TEXT_MAX, "%FT%T", gmtime_r(&seconds, &parts));
	if (tumbler->length % SECOND != 0)
		size += snprintf(
			text + size, WINDOW_TEXT_MAX - size, ".%03u",
			(unsigned)(tumbler->at.start % SECOND / MILLISECOND));
	text[size++] = 'Z';
	return (struct weir_bytes){text, size};
}
