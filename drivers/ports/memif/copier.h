// Copies frames into buffers that another core has just read.
//
// Ordinary stores fetch each line from that core before overwriting it, which between core
// complexes holds a copy to a quarter of the speed of `rep movsb`, which does not. But each
// `rep movsb` then waits for as long as 4 KiB take to copy. So frames for small buffers that adjoin
// are laid out here first, and cross together.
#pragma once

#include "dataplane/base/units.h"

#include <rte_common.h>
#include <string.h>

// Below this, the string instruction's start-up costs more than it saves.
#define COPIER_STRING_MIN 512
#define COPIER_BUFFER_MAX (4 * KIB)

struct copier {
	uint8_t *start; // of the first buffer of the run
	uint8_t *next;  // where the run's last buffer ends; NULL without a run
	size_t size;    // up to the end of its last frame
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t run[17 * KIB];
};

static inline void copy_to_peer(void *to, const void *from, size_t size) {
	if (size < COPIER_STRING_MIN)
		memcpy(to, from, size);
	else
		__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

// Loads need no such help, and those of one small frame overlap the next one's.
static inline void copy_from_peer(void *to, const void *from, size_t size) {
	if (size <= COPIER_BUFFER_MAX)
		memcpy(to, from, size);
	else
		copy_to_peer(to, from, size);
}

// The run lies as its buffers do, relative to cache lines.
static inline uint8_t *copier_place(struct copier *copier, const uint8_t *buffer) {
	return copier->run + (uintptr_t)copier->start % RTE_CACHE_LINE_SIZE +
		(buffer - copier->start);
}

// Completes all the copies that have been added.
static inline void copier_finish(struct copier *copier) {
	if (copier->next != NULL)
		copy_to_peer(copier->start, copier_place(copier, copier->start), copier->size);
	copier->next = NULL;
}

// Copies a frame into a buffer of `room` bytes, by the time of copier_finish. The rest of the
// buffer may get bytes of earlier frames.
static inline void
copier_add(struct copier *copier, uint8_t *buffer, size_t room, const void *frame, size_t size) {
	if (room > COPIER_BUFFER_MAX || size < COPIER_STRING_MIN) {
		copy_to_peer(buffer, frame, size);
		return;
	}
	if (buffer != copier->next ||
	    buffer - copier->start + size > sizeof(copier->run) - RTE_CACHE_LINE_SIZE) {
		copier_finish(copier);
		copier->start = buffer;
	}
	memcpy(copier_place(copier, buffer), frame, size);
	copier->size = buffer + size - copier->start;
	copier->next = buffer + room;
}
