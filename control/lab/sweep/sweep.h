// A sweep file, read and checked: a bench mode to run for every combination of some values.
#pragma once

#include "control/job/document.h"

#include <jansson.h>

#define SWEEP_AXES_MAX 12
#define SWEEP_CELLS_MAX 1024
#define SWEEP_REPEATS_MAX 100

struct sweep_axis {
	const char *key; // for -D, or a flag of the mode with its dashes
	const struct item *values;
	uint32_t count;
	uint32_t stride; // between cells that differ in this axis alone
};

struct sweep {
	const char *path;
	const char *job; // NULL for two nodes on this machine
	const char *mode;
	const char *metric; // a field of the mode's JSON
	bool lower_is_better;
	uint32_t repeats;
	uint32_t cell_count;
	uint32_t axis_count;
	struct sweep_axis axes[SWEEP_AXES_MAX];
	const struct item *fixed; // keys as in the matrix, with one value each; may be NULL
	struct job_memory *memory;
};

// sweep_free follows even a failure.
int sweep_read(struct sweep *sweep, const char *path, struct weir_error *error);
void sweep_free(struct sweep *sweep);

static inline uint32_t sweep_level(const struct sweep_axis *axis, uint32_t cell) {
	return cell / axis->stride % axis->count;
}

static inline bool sweep_key_is_flag(const char *key) {
	return key[0] == '-' && key[1] == '-';
}

// The cell's value for each key of the matrix.
json_t *sweep_settings(const struct sweep *sweep, uint32_t cell);
// The same as "key=value key=value". Unescaped.
struct sweep_label {
	char text[512];
} sweep_label(const json_t *settings);
// Equal for two sweeps only if their runs can be pooled.
json_t *sweep_identity(const struct sweep *sweep);
// The cell of each run: every round holds each cell once, in an order that is shuffled but the same
// on every host.
void sweep_shuffle(const struct sweep *sweep, uint32_t round, uint32_t *cells);
