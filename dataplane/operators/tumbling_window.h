// The processing-time tumbling window that a task's keyed state belongs to.
//
// The state holds one window at a time. Closing a window raises the `floor` to its end, and no
// window that starts below the floor is ever opened, even if the clock jumps back. Input then waits
// until the window's rows have been emitted and the state has been cleared. The floor is saved in
// checkpoints, so a committed window stays closed after a restore.
#pragma once

#include "dataplane/base/buffer.h"

#define WINDOW_TEXT_MAX 32
// For plain records, which belong to the window in which they arrive. Partial results from a
// combiner name their own window instead.
#define WINDOW_OF_ARRIVAL UINT64_MAX

// Wall-clock times. This struct is stored in checkpoints.
struct window_position {
	uint64_t start; // of the window that the state holds
	uint64_t floor;
	uint64_t holds; // 1 if the state holds a window, else 0
};

struct tumbling_window {
	uint64_t length;
	struct window_position at;
	uint64_t check_at; // the weir_now at which to read the wall clock again
};

// Merges in the position that one task saved. Call it for each saved position, in any order.
void window_restore(struct tumbling_window *window, struct window_position saved);
struct window_position window_save(struct tumbling_window *window, const struct weir_task *task);

// Call this before adding input to the state. Returns false if the open window must be emitted
// first, and has then set the timer to fire at once.
bool window_admit(struct tumbling_window *window, struct weir_task *task, uint64_t carried);
// For the timer callback: whether the window must be emitted now. If not, this sets the timer
// again.
bool window_is_due(struct tumbling_window *window, struct weir_task *task);
void window_close(struct tumbling_window *window);

// The start in RFC 3339, with milliseconds unless all windows start on whole seconds.
struct weir_bytes window_format(const struct tumbling_window *window, char text[WINDOW_TEXT_MAX]);
