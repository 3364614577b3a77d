// Finds the valid name that a mistyped one was most likely meant to be.
#pragma once

#include <stddef.h>

struct nearest {
	const char *typed;
	const char *best; // NULL until a name has been offered
	size_t distance;
};

// Start from (struct nearest){.typed = word} and offer every valid name.
void nearest_offer(struct nearest *nearest, const char *name);
// The best name if it is like enough to suggest: a third of it is wrong at most, or one of the two
// holds the other. Otherwise NULL.
const char *nearest_guess(const struct nearest *nearest);
