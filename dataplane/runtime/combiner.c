#include "dataplane/runtime/combiner.h"

#include "dataplane/base/units.h"
#include "dataplane/record/digest.h"
#include "dataplane/record/key.h"
#include "dataplane/runtime/worker.h"

#include <stdlib.h>

// The table stays within a core's own cache, and sparse enough that a second probe is rare.
#define SLOT_BITS 15
#define SLOTS (1U << SLOT_BITS)
#define PARTIALS_MAX (SLOTS / 4)
#define WORDS UINT16_MAX
#define KEY_MAX 256
#define BATCH 256

#define FLUSH_INTERVAL (50 * MILLISECOND)
// Combining pays only with at least this many records for each partial result. The number is higher
// within a node, where sending is cheap.
#define BREAK_EVEN_REMOTE 2
#define BREAK_EVEN_LOCAL 4
// When combining does not pay, it is bypassed for this long before the next try. The tries then
// take about a hundredth of a busy task's time.
#define BYPASS_TIME (50 * MILLISECOND)

// A partial result. It is referred to by its index in `words`, which is never 0.
struct partial {
	struct digest digest;
	uint32_t records;
	uint16_t key_size;
	uint16_t next;   // for the same channel
	uint8_t bytes[]; // the result, padded to 8, then the key
};

struct combiner {
	struct task *task;
	const struct weir_stage *stage;
	uint32_t first;
	uint32_t channel_count;
	uint32_t result_size;
	uint32_t key_offset;
	uint32_t break_even;
	uint64_t seed;
	uint64_t bypass_until;

	uint64_t window;
	uint64_t deadline;
	uint64_t records;
	uint32_t partial_count;
	uint32_t passed_over;
	uint32_t words_used;
	bool flushing;
	uint32_t channels_sent;

	uint16_t slots[SLOTS];
	uint64_t words[WORDS];
	uint16_t chains[]; // each channel's partials
};

bool stage_combines(const struct weir_stage *stage) {
	const struct weir_operator *op = stage->info.op;
	return op->combiner != NULL && op->run == NULL && (stage->traits & WEIR_KEYED) &&
		stage->combining != WEIR_COMBINE_NEVER;
}

struct combiner *combiner_new(
	struct task *task, const struct partitioner *partitioner, const struct weir_stage *stage) {
	const uint32_t first = partitioner->first;
	const uint32_t count = partitioner->count;
	struct combiner *combiner = calloc(1, sizeof(*combiner) + count * sizeof(uint16_t));
	if (combiner == NULL)
		return NULL;
	combiner->task = task;
	combiner->stage = stage;
	combiner->first = first;
	combiner->channel_count = count;
	combiner->result_size = stage->info.op->combiner->size;
	combiner->key_offset = (combiner->result_size + 7) / 8 * 8;
	combiner->break_even = BREAK_EVEN_LOCAL;
	for (uint32_t i = first; i < first + count; i++)
		if (task->writer.pool.streams[i].link->local == NULL)
			combiner->break_even = BREAK_EVEN_REMOTE;
	combiner->words_used = 1;
	combiner->deadline = NEVER;
	struct env *env = task->handle.env;
	env->random(env, &combiner->seed, sizeof(combiner->seed));
	return combiner;
}

static inline struct partial *partial_at(const struct combiner *combiner, uint16_t place) {
	return (struct partial *)&combiner->words[place];
}

// ---- Flushing ----

static uint32_t wire_size(const struct combiner *combiner, uint32_t key_size) {
	return sizeof(struct record_sizes) + key_size + sizeof(struct partial_header) +
		combiner->result_size;
}

static uint8_t *put(const struct combiner *combiner, const struct partial *partial, uint8_t *to) {
	*(struct record_sizes *)to = (struct record_sizes){
		partial->key_size, sizeof(struct partial_header) + combiner->result_size};
	to = copy_field(
		to + sizeof(struct record_sizes), partial->bytes + combiner->key_offset,
		partial->key_size);
	*(struct partial_header *)to = (struct partial_header){combiner->window, partial->records};
	return copy_field(
		to + sizeof(struct partial_header), partial->bytes, combiner->result_size);
}

// Sends one channel's partial results. It seals the last frame, because the partitioner writes
// records in another format.
static bool send_chain(struct combiner *combiner, uint32_t index, uint16_t *chain) {
	struct send_pool *pool = &combiner->task->writer.pool;
	struct cursor *cursor = &pool->cursors[index];
	for (bool opened = false; *chain != 0; opened = true) {
		const struct partial *partial = partial_at(combiner, *chain);
		uint32_t size = wire_size(combiner, partial->key_size);
		if ((!opened || (size_t)(cursor->end - cursor->at) < size) &&
		    !send_pool_renew(
			    pool, index, format_on_wire(layout_format(LAYOUT_PARTIALS)), size))
			return false;
		cursor->at = put(combiner, partial, cursor->at);
		if ((*chain = partial->next) == 0)
			send_stream_seal(&pool->streams[index]);
	}
	return true;
}

void combiner_start_flush(struct combiner *combiner) {
	combiner->flushing = combiner->partial_count > 0;
	combiner->deadline = NEVER;
}

// Flushes a table that is full or whose interval is over, and bypasses the combiner if it has
// merged too few records. Other flushes come too early to judge that.
static void flush_and_check_gain(struct combiner *combiner) {
	uint64_t sent = combiner->partial_count + combiner->passed_over;
	if (combiner->stage->combining == WEIR_COMBINE_AUTO &&
	    combiner->records < sent * combiner->break_even)
		combiner->bypass_until = combiner->task->worker->now + BYPASS_TIME;
	combiner->passed_over = 0;
	combiner_start_flush(combiner);
}

bool combiner_drain(struct combiner *combiner) {
	if (combiner->task->worker->now >= combiner->deadline)
		flush_and_check_gain(combiner);
	if (!combiner->flushing)
		return true;
	for (uint32_t *sent = &combiner->channels_sent; *sent < combiner->channel_count; ++*sent)
		if (!send_chain(combiner, combiner->first + *sent, &combiner->chains[*sent]))
			return false;
	memset(combiner->slots, 0, sizeof(combiner->slots));
	combiner->records = combiner->partial_count = combiner->channels_sent = 0;
	combiner->words_used = 1;
	combiner->flushing = false;
	return true;
}

void combiner_save(const struct combiner *combiner, struct buffer *saved) {
	for (uint32_t i = 0; i < combiner->channel_count; i++) {
		const struct partial *partial = NULL;
		for (uint16_t place = combiner->chains[i]; place != 0; place = partial->next) {
			partial = partial_at(combiner, place);
			uint32_t size = wire_size(combiner, partial->key_size);
			payload_begin(
				saved, combiner->task->writer.addresses[combiner->first + i],
				layout_format(LAYOUT_PARTIALS), size);
			uint8_t *to = buffer_extend(saved, size);
			if (to != NULL)
				put(combiner, partial, to);
		}
	}
}

uint64_t combiner_deadline(const struct combiner *combiner) {
	return combiner->deadline;
}

bool combiner_is_on(const struct combiner *combiner) {
	return combiner->task->worker->now >= combiner->bypass_until;
}

// ---- Filling ----

// The table is flushed at the end of a window at the latest, since all its results are for one
// window.
static void set_flush_deadline(struct combiner *combiner) {
	uint64_t length = combiner->stage->combining_window;
	uint64_t time = FLUSH_INTERVAL;
	if (length != 0) {
		uint64_t wall = weir_wall_time(&combiner->task->handle);
		combiner->window = wall - wall % length;
		time = min_u64(time, length - wall % length);
	}
	combiner->deadline = combiner->task->worker->now + time;
}

// Adds a partial result for the key. Returns its place in `words`, or 0 if the key is too long or
// the table is full.
static uint16_t
insert(struct combiner *combiner, const uint8_t *key, uint32_t key_size, struct digest digest) {
	if (key_size > KEY_MAX ||
	    wire_size(combiner, key_size) > combiner->task->writer.pool.payload_max)
		return 0;
	uint32_t words = (sizeof(struct partial) + combiner->key_offset + key_size + 7) / 8;
	if (combiner->partial_count == PARTIALS_MAX || combiner->words_used + words > WORDS) {
		combiner->flushing = true;
		return 0;
	}
	if (combiner->partial_count++ == 0)
		set_flush_deadline(combiner);
	uint16_t place = combiner->words_used;
	combiner->words_used += words;
	uint16_t *chain =
		&combiner->chains[group_task(key_group(key, key_size), combiner->channel_count)];
	struct partial *partial = partial_at(combiner, place);
	*partial = (struct partial){digest, 0, key_size, *chain};
	memset(partial->bytes, 0, combiner->key_offset);
	copy_field(partial->bytes + combiner->key_offset, key, key_size);
	return *chain = place;
}

static inline __attribute__((always_inline)) struct partial *
find(struct combiner *combiner, const uint8_t *key, uint32_t key_size, uint64_t seed) {
	struct digest digest = digest_of(key, key_size, seed);
	for (uint32_t at = digest_hash(digest, seed) >> (64 - SLOT_BITS);; at = (at + 1) % SLOTS) {
		uint16_t place = combiner->slots[at];
		if (place == 0) {
			place = combiner->slots[at] = insert(combiner, key, key_size, digest);
			return place != 0 ? partial_at(combiner, place) : NULL;
		}
		struct partial *partial = partial_at(combiner, place);
		if (digests_equal(partial->digest, digest) && partial->key_size == key_size &&
		    (key_size <= DIGEST_EXACT ||
		     memcmp(partial->bytes + combiner->key_offset, key, key_size) == 0))
			return partial;
	}
}

// Inlined, so that callers get a faster copy of it for a constant key size.
static inline __attribute__((always_inline)) uint32_t
find_all(struct combiner *combiner, const struct weir_batch batch, void **results) {
	const uint64_t seed = combiner->seed;
	const uint32_t record_max = combiner->stage->info.record_max;
	uint32_t found = 0;
	for (; found < batch.count; found++) {
		struct weir_record record = weir_batch_at(&batch, found);
		struct partial *partial = NULL;
		// A record that is too large is left to weir_emit, which reports the error.
		if ((uint64_t)record.key_size + record.value_size > record_max ||
		    (partial = find(combiner, record.key, record.key_size, seed)) == NULL)
			break;
		partial->records++;
		results[found] = partial->bytes;
	}
	return found;
}

static uint32_t combine(struct combiner *combiner, struct weir_batch batch) {
	void *results[BATCH];
	batch.count = min_u64(batch.count, BATCH);
	if (batch.records == NULL && batch.key_size == 8)
		batch.count = find_all(
			combiner,
			(struct weir_batch){NULL, batch.packed, batch.count, 8, batch.record_size},
			results);
	else
		batch.count = find_all(combiner, batch, results);
	uint32_t added = batch.count > 0
		? combiner->stage->info.op->combiner->add(combiner->stage, &batch, results)
		: 0;
	for (uint32_t i = added; i < batch.count; i++)
		OWNER(results[i], struct partial, bytes)->records--;
	combiner->records += added;
	return added;
}

uint32_t
combiner_take(struct combiner *combiner, const struct weir_batch *batch, bool *passed_over) {
	uint32_t taken = 0;
	while (taken == 0 && !*passed_over && combiner_drain(combiner)) {
		taken = combine(combiner, *batch);
		*passed_over = taken == 0 && !combiner->flushing;
		if (combiner->flushing || (*passed_over && ++combiner->passed_over == PARTIALS_MAX))
			flush_and_check_gain(combiner);
	}
	return taken;
}
