#include "dataplane/state/index.h"

#include <stdlib.h>
#include <string.h>

#define SEGMENT_FULL (SEGMENT_SLOTS * 5 / 8)
#define DEPTH_MAX 20 // the other 12 bits of the hash pick the slot

static struct index_segment *new_segment(struct arena *arena, uint32_t depth) {
	struct index_segment *segment = malloc(sizeof(*segment));
	struct index_slot *slots = segment != NULL ? arena_take(arena) : NULL;
	if (slots == NULL) {
		free(segment);
		return NULL;
	}
	*segment = (struct index_segment){memset(slots, 0, STATE_PAGE_SIZE), 0, depth};
	return segment;
}

bool index_init(struct index *index, struct arena *arena) {
	*index = (struct index){.directory = malloc(sizeof(struct index_segment *))};
	return index->directory != NULL && (index->directory[0] = new_segment(arena, 0)) != NULL;
}

void index_free(struct index *index, struct arena *arena) {
	size_t places = index->directory != NULL ? (size_t)1 << index->depth : 0;
	for (size_t place = 0; place < places && index->directory[place] != NULL;) {
		struct index_segment *segment = index->directory[place];
		place += (size_t)1 << (index->depth - segment->depth);
		arena_give(arena, segment->slots);
		free(segment);
	}
	free(index->directory);
}

static void place_slot(struct index *index, struct index_slot slot) {
	struct index_segment *segment = index_segment(index, slot.hash);
	uint32_t at = index_home(slot.hash);
	while (segment->slots[at].entry != 0)
		at = (at + 1) % SEGMENT_SLOTS;
	segment->slots[at] = slot;
	segment->used++;
}

static bool double_directory(struct index *index) {
	size_t places = (size_t)2 << index->depth;
	struct index_segment **directory = index->depth < DEPTH_MAX
		? realloc(index->directory, places * sizeof(struct index_segment *))
		: NULL;
	if (directory == NULL)
		return false;
	for (size_t place = places - 1; place > 0; place--)
		directory[place] = directory[place / 2];
	index->directory = directory;
	index->depth++;
	return true;
}

static bool split(struct index *index, struct arena *arena, uint32_t hash) {
	struct index_segment *low = index_segment(index, hash);
	if (low->depth == index->depth && !double_directory(index))
		return false;
	struct index_segment *high = new_segment(arena, low->depth + 1);
	if (high == NULL)
		return false;
	size_t span = (size_t)1 << (index->depth - low->depth);
	size_t first = ((uint64_t)hash >> (32 - index->depth)) / span * span;
	for (size_t place = first + span / 2; place < first + span; place++)
		index->directory[place] = high;

	struct index_slot moved[SEGMENT_SLOTS];
	size_t count = 0;
	for (size_t at = 0; at < SEGMENT_SLOTS; at++) {
		moved[count] = low->slots[at];
		count += low->slots[at].entry != 0;
	}
	*low = (struct index_segment){memset(low->slots, 0, STATE_PAGE_SIZE), 0, high->depth};
	for (size_t i = 0; i < count; i++)
		place_slot(index, moved[i]);
	return true;
}

bool index_add(struct index *index, struct arena *arena, struct index_slot slot) {
	while (index_segment(index, slot.hash)->used >= SEGMENT_FULL)
		if (!split(index, arena, slot.hash))
			return false;
	place_slot(index, slot);
	return true;
}
