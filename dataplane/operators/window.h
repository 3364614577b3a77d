// The tumbling window that a task's keyed state belongs to.
//
// The state holds one window at a time. Closing it raises the floor, below which no window is ever
// opened, whatever the clock does; input then waits until the rows are out and the state has been
// cleared. The floor is checkpointed with the state, so a committed window stays closed.
#pragma once

#include "dataplane/base/buffer.h"

#define WINDOW_TEXT_MAX 32
// In place of the window that partial results carry.
#define WINDOW_OF_ARRIVAL UINT64_MAX

// Times of day, as they lie in a checkpoint.
struct window_position {
	uint64_t start; // of the window that the state holds
	uint64_t floor;
	uint64_t holds; // 0 if there is none
};

struct window {
	uint64_t length;
	struct window_position at;
	uint64_t look_at; // when to read the clock again, on that of weir_now
};

// Takes in what one task saved. Any number of them may be joined, in any order.
void window_restore(struct window *window, struct window_position saved);
struct window_position window_save(struct window *window, const struct weir_task *task);

// Before adding input to the state. False if the window has to close first; the timer is then due.
bool window_admit(struct window *window, struct weir_task *task, uint64_t carried);
// In the timer callback: whether the rows are to go out. If not, it sets the timer again.
bool window_is_due(struct window *window, struct weir_task *task);
void window_close(struct window *window);

// The start in RFC 3339, with milliseconds unless all windows start on whole seconds.
struct weir_bytes window_format(const struct window *window, char text[WINDOW_TEXT_MAX]);
