// Takes a batch down a lane: through its combiner, as packed records, or one by one with their
// sizes.
#include "dataplane/record/key.h"
#include "dataplane/task/writer.h"

uint32_t lane_route(const struct lane *lane, struct weir_record record) {
	if (!lane->hashed)
		return lane->first + lane->next;
	return lane->first + group_task(key_group(record.key, record.key_size), lane->count);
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
		lane->next = lane_turn_after(lane, lane->next);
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
		return lane_scatter(writer, lane, batch);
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
