// A task's way out: it partitions records into its channels' frames.
//
// Every record goes down every partitioner. A hashed or rebalanced output is one partitioner that
// picks among its channels; a broadcast is a partitioner for each channel. With one partitioner,
// records go straight into frames and a full channel refuses them. Whatever must be taken whole
// though it does not fit yet (a long record, or a batch that only some partitioners had room for)
// waits in the overflow, and nothing else is taken until that has drained.
#pragma once

#include "dataplane/runtime/combiner.h"

#define OVERFLOW_RECORDS 256

struct partitioner {
	uint32_t first; // among the task's output channels
	uint32_t count;
	bool hashed;
	uint32_t next;             // the turn of a partitioner that is not hashed
	struct combiner *combiner; // NULL unless the next stage combines

	uint32_t overflow_done;  // records, or for a description channels
	uint32_t fragment_sent;  // bytes of the record in progress, its sizes included
	uint32_t fragment_index; // the channel that it is going to
};

struct overflow {
	struct weir_batch batch; // empty when there is nothing to drain
	bool is_description;
	struct buffer bytes;
	struct buffer records;
};

struct writer {
	struct send_pool output;
	struct partitioner *partitioners;
	uint32_t partitioner_count;
	bool combines;                // on some partitioner
	struct payload_format format; // of every open frame
	bool format_chosen;
	struct overflow overflow;
	struct buffer description;
	bool description_due;
};

static inline uint64_t record_size(struct weir_record record) {
	return (uint64_t)record.key_size + record.value_size;
}

// Both are for a drained writer. The first leaves the batch, in the overflow's own bytes, to be
// drained later. The second sends what it can at once, copies the rest, and says whether all has
// gone.
void writer_load_overflow(struct writer *writer, struct weir_batch batch, bool is_description);
bool writer_overflow(struct writer *writer, struct weir_batch batch, bool is_description);
// Whether the writer can take records: the overflow has drained, and partial results that are due
// and any description are on their way.
bool writer_drain(struct writer *writer);
// Whether all the records that it has taken are in frames. Makes the combiners give theirs up.
bool writer_settle(struct writer *writer);
// When writer_drain has partial results to send unprompted.
uint64_t writer_deadline(const struct writer *writer);
// Saves what the overflow and the combiners still hold, as the payloads that the channels would
// carry.
void writer_save_overflow(const struct writer *writer, struct buffer *saved);
void writer_free(struct writer *writer);

// ---- partition.c ----

// Writes the leading records that fit in a frame each and find room. Returns how many.
uint32_t
partition(struct writer *writer, struct partitioner *partitioner, const struct weir_batch *batch);
static inline bool partitioner_combines(const struct partitioner *partitioner) {
	return partitioner->combiner != NULL && combiner_is_on(partitioner->combiner);
}

// Settles on packed frames of this shape if the stream has had no other. Says whether it has.
bool writer_packs(struct writer *writer, uint32_t key_size, uint64_t record_size);
bool writer_must_split(const struct writer *writer, struct weir_record record);
// The channel for the partitioner's next record.
uint32_t partitioner_route(const struct partitioner *partitioner, struct weir_record record);

static inline uint32_t
partitioner_turn_after(const struct partitioner *partitioner, uint32_t turn) {
	return turn + 1 == partitioner->count ? 0 : turn + 1;
}

// ---- scatter.c: for packed records in the writer's shape. Each returns how many found room. ----

uint32_t partitioner_scatter(
	struct writer *writer, struct partitioner *partitioner, const struct weir_batch *batch);
// As weir_reserve.
uint32_t partitioner_reserve(
	struct writer *writer, struct partitioner *partitioner, const uint8_t *keys, uint32_t count,
	uint8_t **values);
