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
struct tumbler_position {
	uint64_t start; // of the window that the state holds
	uint64_t floor;
	uint64_t holds; // 0 if there is none
};

struct tumbler {
	uint64_t length;
	struct tumbler_position at;
	uint64_t look_at; // when to read the clock again, on that of weir_now
};

// Takes in what one task saved. Any number of them may be joined, in any order.
void tumbler_restore(struct tumbler *tumbler, struct tumbler_position saved);
struct tumbler_position tumbler_save(struct tumbler *tumbler, const struct weir_task *task);

// Before adding input to the state. False if the window has to close first; the timer is then due.
bool tumbler_admit(struct tumbler *tumbler, struct weir_task *task, uint64_t carried);
// In the timer callback: whether the rows are to go out. If not, it sets the timer again.
bool tumbler_is_due(struct tumbler *tumbler, struct weir_task *task);
void tumbler_close(struct tumbler *tumbler);

// The start in RFC 3339, with milliseconds unless all windows start on whole seconds.
struct weir_bytes tumbler_format(const struct tumbler *tumbler, char text[WINDOW_TEXT_MAX]);
