// A set of child processes, numbered in the order in which they were started. It starts zeroed.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define CHILDREN_MAX 1024

struct children {
	pid_t ids[CHILDREN_MAX]; // 0 once the child has ended
	uint32_t count;
	uint32_t alive;
};

// As fork. The child gets `death_signal` when this process ends.
pid_t children_fork(struct children *children, int death_signal);
void children_signal(const struct children *children, int number);
// Returns the number of a child that has ended and sets its wait status, or returns -1 at once.
int children_reap(struct children *children, int *status);
