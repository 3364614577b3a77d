#include "dataplane/operators/tumbling_window.h"

#include "dataplane/base/units.h"

#include <stdio.h>
#include <time.h>

// A combiner sends its partial results when a window ends. They get this long to arrive.
#define GRACE_MAX (20 * MILLISECOND)
// A jump of the clock is noticed within this time.
#define CLOCK_CHECK_INTERVAL SECOND

static uint64_t grace_of(const struct tumbling_window *window) {
	return min_u64(GRACE_MAX, window->length / 4);
}

static uint64_t start_of(const struct tumbling_window *window, uint64_t time) {
	return time - time % window->length;
}

static uint64_t end_of(const struct tumbling_window *window) {
	return window->at.start + window->length;
}

static uint64_t time_until(uint64_t time, uint64_t wall) {
	return min_u64(time - min_u64(time, wall), CLOCK_CHECK_INTERVAL);
}

// The earliest window that may still be opened.
static uint64_t earliest(const struct tumbling_window *window, uint64_t wall) {
	return max_u64(window->at.floor, start_of(window, wall - min_u64(wall, grace_of(window))));
}

// The saved tasks may have been in different windows, and all their totals go into the latest one.
// That emits no key twice: either the latest window has emitted nothing yet, or it starts before
// `floor` and takes no more input.
void window_restore(struct tumbling_window *window, struct window_position saved) {
	window->at.floor = max_u64(window->at.floor, saved.floor);
	if (saved.holds)
		window->at.start = max_u64(window->at.start, saved.start);
	window->at.holds |= saved.holds;
}

struct window_position window_save(struct tumbling_window *window, const struct weir_task *task) {
	// Other tasks may have emitted the windows in which this one had no input. After a rescale
	// it may get their keys, so it must not open those windows.
	if (!window->at.holds)
		window->at.floor = earliest(window, weir_wall_time(task));
	return window->at;
}

static void set_timer(struct tumbling_window *window, struct weir_task *task, uint64_t wall) {
	uint64_t now = weir_now(task);
	window->check_at = now + time_until(end_of(window), wall);
	weir_set_timer(task, now + time_until(end_of(window) + grace_of(window), wall));
}

void window_close(struct tumbling_window *window) {
	window->at.floor = max_u64(window->at.floor, end_of(window));
}

bool window_admit(struct tumbling_window *window, struct weir_task *task, uint64_t carried) {
	if (window->at.holds && weir_now(task) < window->check_at)
		return true;
	uint64_t wall = weir_wall_time(task);
	// A sender's clock may be ahead, and must not drag this task's windows along.
	uint64_t wanted = min_u64(carried, start_of(window, wall));
	if (!window->at.holds) {
		window->at.start = max_u64(wanted, earliest(window, wall));
		window->at.holds = true;
	} else if (wanted > window->at.start) {
		window_close(window);
		weir_set_timer(task, 0);
		return false;
	}
	set_timer(window, task, wall);
	return true;
}

bool window_is_due(struct tumbling_window *window, struct weir_task *task) {
	if (!window->at.holds || window->at.floor > window->at.start)
		return window->at.holds;
	uint64_t wall = weir_wall_time(task);
	if (wall >= end_of(window) + grace_of(window))
		return true;
	set_timer(window, task, wall);
	return false;
}

struct weir_bytes window_format(const struct tumbling_window *window, char text[WINDOW_TEXT_MAX]) {
	time_t seconds = (time_t)(window->at.start / SECOND);
	struct tm parts;
	size_t size = strftime(text, WINDOW_TEXT_MAX, "%FT%T", gmtime_r(&seconds, &parts));
	if (window->length % SECOND != 0)
		size += snprintf(
			text + size, WINDOW_TEXT_MAX - size, ".%03u",
			(unsigned)(window->at.start % SECOND / MILLISECOND));
	text[size++] = 'Z';
	return (struct weir_bytes){text, size};
}
