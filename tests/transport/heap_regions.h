// Shared memory for the simulators, where all nodes are in one process.
#pragma once

#include "dataplane/base/list.h"
#include "dataplane/transport/shared_memory.h"

// The regions of one simulation.
struct heap_regions {
	struct list all;
	uint64_t made;
};

// One queue's access to them. Queues with the same `host` can share.
struct heap_access {
	struct shared_memory memory;
	struct heap_regions *regions;
	uint8_t host;
};

void heap_regions_init(struct heap_regions *regions);
// Whether every region has been unmapped by both its ends. Frees those that were never accepted.
bool heap_regions_free(struct heap_regions *regions);
struct shared_memory *
heap_access_init(struct heap_access *access, struct heap_regions *regions, uint8_t host);
// The start of the region with this index, counted round all that are in use; NULL if none is.
uint8_t *heap_region_at(const struct heap_regions *regions, size_t index);
