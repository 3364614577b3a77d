// The per-record path: pick a channel and copy into its open frame.
#include "dataplane/record/key.h"
#include "dataplane/task/writer.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

uint32_t lane_route(const struct lane *lane, struct weir_record record) {
	if (!lane->hashed)
		return lane->first + lane->next;
	return lane->first + group_task(key_group(record.key, record.key_size), lane->count);
}

static inline uint32_t following(uint32_t turn, uint32_t count) {
	return turn + 1 == count ? 0 : turn + 1;
}

// Takes `record_size` bytes for each key found every `stride` bytes, and copies `copied` of them.
// Callers pass constants where it pays, so each call compiles to its own tight loop.
ALWAYS_INLINE uint32_t
scatter(struct writer *writer, struct lane *lane, const uint8_t *keys, uint32_t count, bool hashed,
        uint32_t key_size, uint32_t stride, uint32_t record_size, uint8_t **values) {
	struct cursor *cursors = writer->output.cursors + lane->first;
	const uint32_t channels = lane->count;
	uint32_t turn = lane->next;
	uint32_t done = 0;
	for (; done < count; done++, keys += stride) {
		uint32_t index = hashed ? group_task(key_group(keys, key_size), channels) : turn;
		struct cursor *cursor = &cursors[index];
		uint8_t *at = cursor->at;
		if (__builtin_expect((uintptr_t)at + record_size > (uintptr_t)cursor->end, 0)) {
			if (!output_renew(
				    &writer->output, lane->first + index, writer->shape,
				    record_size))
				break;
			at = cursor->at;
		}
		cursor->at = at + record_size;
		memcpy(at, keys, stride);
		if (values != NULL)
			values[done] = at + key_size;
		if (!hashed)
			turn = following(turn, channels);
	}
	lane->next = turn;
	return done;
}

// One channel needs no routing, so whole runs are copied at once.
static uint32_t copy_runs(struct writer *writer, uint32_t index, const struct weir_batch *batch) {
	struct cursor *cursor = &writer->output.cursors[index];
	uint32_t size = batch->record_size;
	uint32_t done = 0;
	while (done < batch->count) {
		if ((size_t)(cursor->end - cursor->at) < size &&
		    !output_renew(&writer->output, index, writer->shape, size))
			break;
		uint32_t run = (cursor->end - cursor->at) / size;
		run = run < batch->count - done ? run : batch->count - done;
		cursor->at = mempcpy(
			cursor->at, batch->packed + (size_t)done * size, (size_t)run * size);
		done += run;
	}
	return done;
}

static uint32_t
write_packed(struct writer *writer, struct lane *lane, const struct weir_batch *batch) {
	const uint8_t *from = batch->packed;
	uint32_t size = batch->record_size;
	if (lane->count == 1)
		return copy_runs(writer, lane->first, batch);
	if (!lane->hashed)
		return scatter(writer, lane, from, batch->count, false, 0, size, size, NULL);
	if (batch->key_size == 8 && size == 16)
		return scatter(writer, lane, from, batch->count, true, 8, 16, 16, NULL);
	if (batch->key_size == 8)
		return scatter(writer, lane, from, batch->count, true, 8, size, size, NULL);
	return scatter(writer, lane, from, batch->count, true, batch->key_size, size, size, NULL);
}

__attribute__((nonnull)) uint32_t lane_reserve(
	struct writer *writer, struct lane *lane, const uint8_t *keys, uint32_t count,
	uint8_t **values) {
	uint32_t key_size = writer->shape.key_size;
	uint32_t size = writer->shape.record_size;
	if (key_size != 8)
		return scatter(
			writer, lane, keys, count, lane->hashed, key_size, key_size, size, values);
	if (lane->hashed)
		return scatter(writer, lane, keys, count, true, 8, 8, size, values);
	return scatter(writer, lane, keys, count, false, 8, 8, size, values);
}

bool writer_must_split(const struct writer *writer, struct weir_record record) {
	return sizeof(struct wire_sizes) + record.key_size + record.value_size >
		writer->output.payload_max;
}

static uint32_t
write_listed(struct writer *writer, struct lane *lane, const struct weir_batch *batch) {
	uint32_t done = 0;
	for (; done < batch->count; done++) {
		struct weir_record record = weir_batch_at(batch, done);
		if (writer_must_split(writer, record))
			break;
		uint32_t size = sizeof(struct wire_sizes) + record.key_size + record.value_size;
		uint32_t index = lane_route(lane, record);
		struct cursor *cursor = &writer->output.cursors[index];
		if ((size_t)(cursor->end - cursor->at) < size &&
		    !output_renew(&writer->output, index, writer->shape, size))
			break;
		uint8_t *at = cursor->at;
		cursor->at = at + size;
		piece_put_record(at, record);
		lane->next = following(lane->next, lane->count);
	}
	return done;
}

bool writer_packs(struct writer *writer, uint32_t key_size, uint64_t record_size) {
	bool fits = record_size > 0 && record_size <= writer->output.payload_max;
	if (!writer->shape_chosen && fits)
		writer->shape = (struct wire_shape){key_size, record_size};
	writer->shape_chosen = true;
	if (fits && writer->shape.key_size == key_size && writer->shape.record_size == record_size)
		return true;
	if (writer->shape.record_size != 0) // a stream that varies carries its sizes from here on
		output_seal_all(&writer->output);
	writer->shape = layout_shape(LAYOUT_LISTED);
	return false;
}

static uint32_t
write_plain(struct writer *writer, struct lane *lane, const struct weir_batch *batch) {
	if (writer_packs(writer, batch->key_size, batch->records == NULL ? batch->record_size : 0))
		return write_packed(writer, lane, batch);
	return write_listed(writer, lane, batch);
}

static uint32_t
write_combined(struct writer *writer, struct lane *lane, const struct weir_batch *batch) {
	uint32_t done = 0;
	for (uint32_t taken = 1; taken > 0 && done < batch->count; done += taken) {
		struct weir_batch rest = weir_batch_slice(batch, done, batch->count - done);
		if (!combiner_is_on(lane->combiner))
			return done + write_plain(writer, lane, &rest);
		bool passed_over = false;
		taken = combiner_take(lane->combiner, &rest, &passed_over);
		rest.count = 1;
		if (passed_over)
			taken = write_plain(writer, lane, &rest);
	}
	return done;
}

uint32_t lane_write(struct writer *writer, struct lane *lane, const struct weir_batch *batch) {
	return lane->combiner != NULL ? write_combined(writer, lane, batch)
				      : write_plain(writer, lane, batch);
}
