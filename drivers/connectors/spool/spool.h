// The rows that a sink has taken and not yet committed, kept in memory and in each checkpoint, for
// a target that cannot hold a transaction across a crash. The target keeps a marker for each
// writer, which moves in the same transaction as the rows and so says which lots it has.
#pragma once

#include "dataplane/base/buffer.h"
#include "dataplane/base/units.h"

#define SPOOL_SIZE_OPTION \
	{ \
		"spool-size", WEIR_SIZE, "32 MiB", .min = KIB, .max = GIB, .tuning = true, \
						   .help = "Uncommitted rows in a task, before " \
							   "it asks for a checkpoint and waits" \
	}

#define LOT_OPEN UINT64_MAX

// What came between two barriers.
struct lot {
	struct lot *next;
	uint64_t checkpoint; // or LOT_OPEN
	struct buffer items;
};

struct spool {
	uint32_t writer;    // the index of the task that filled it
	uint64_t epoch;     // in which it was filled
	uint64_t committed; // the writer's last lot in the target; 0 for none
	char *target;
	struct buffer heading; // what the items hold, in the sink's own terms
	struct lot *first;     // the oldest
	size_t size;
	// Kept for reuse: faulting in fresh pages costs more than filling them.
	struct buffer spare;
	struct buffer entry;
};

// Finishes a restored spool's lots. Returns 0, WEIR_CLOSED or -1.
typedef int spool_finisher(void *sink, struct spool *restored);

// Hands the task's restored spools to `finish`, and starts its own. Free it in any case.
int spool_start(
	struct spool *spool, struct weir_task *task, const char *target, spool_finisher *finish,
	void *sink);
void spool_free(struct spool *spool);

// Room for an item in the open lot. NULL when out of memory.
uint8_t *spool_add(struct spool *spool, size_t size);
// False at the end.
bool spool_next_item(struct weir_bytes *items, struct weir_bytes *item);
// At a barrier: closes the open lot, and saves all lots if the job has checkpoints.
int spool_seal(struct spool *spool, struct weir_task *task, uint64_t checkpoint);
// Drops the first lot's items, but keeps the lot.
void spool_empty_first(struct spool *spool);
// Says that the first lot is in the target, and drops it.
void spool_retire_first(struct spool *spool);

// Compares the writer's marker, 0 if it has none, with what the spool knows to be committed.
int spool_check_marker(const struct spool *spool, uint64_t marker, struct weir_error *error);

static inline bool spool_has_due(const struct spool *spool, uint64_t checkpoint) {
	return spool->first != NULL && spool->first->checkpoint != LOT_OPEN &&
		spool->first->checkpoint <= checkpoint;
}
