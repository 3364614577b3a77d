// Takes a batch down a partitioner: through its combiner, as packed records, or one by one with
// their sizes.
#include "dataplane/record/key.h"
#include "dataplane/runtime/writer.h"

uint32_t partitioner_route(const struct partitioner *partitioner, struct weir_record record) {
	if (!partitioner->hashed)
		return partitioner->first + partitioner->next;
	return partitioner->first +
		group_task(key_group(record.key, record.key_size), partitioner->count);
}

bool writer_must_split(const struct writer *writer, struct weir_record record) {
	return sizeof(struct record_sizes) + record.key_size + record.value_size >
		writer->output.payload_max;
}

static uint32_t write_listed(
	struct writer *writer, struct partitioner *partitioner, const struct weir_batch *batch) {
	uint32_t done = 0;
	for (; done < batch->count; done++) {
		struct weir_record record = weir_batch_at(batch, done);
		if (writer_must_split(writer, record))
			break;
		uint32_t size = sizeof(struct record_sizes) + record.key_size + record.value_size;
		uint32_t index = partitioner_route(partitioner, record);
		struct cursor *cursor = &writer->output.cursors[index];
		if ((size_t)(cursor->end - cursor->at) < size &&
		    !send_pool_renew(&writer->output, index, writer->format, size))
			break;
		uint8_t *at = cursor->at;
		cursor->at = at + size;
		payload_put_record(at, record);
		partitioner->next = partitioner_turn_after(partitioner, partitioner->next);
	}
	return done;
}

bool writer_packs(struct writer *writer, uint32_t key_size, uint64_t record_size) {
	bool fits = record_size > 0 && record_size <= writer->output.payload_max;
	if (!writer->format_chosen && fits)
		writer->format = (struct payload_format){key_size, record_size};
	writer->format_chosen = true;
	if (fits && writer->format.key_size == key_size &&
	    writer->format.record_size == record_size)
		return true;
	if (writer->format.record_size != 0) // a stream that varies carries its sizes from here on
		send_pool_seal_all(&writer->output);
	writer->format = layout_format(LAYOUT_LISTED);
	return false;
}

static uint32_t write_plain(
	struct writer *writer, struct partitioner *partitioner, const struct weir_batch *batch) {
	if (writer_packs(writer, batch->key_size, batch->records == NULL ? batch->record_size : 0))
		return partitioner_scatter(writer, partitioner, batch);
	return write_listed(writer, partitioner, batch);
}

static uint32_t write_combined(
	struct writer *writer, struct partitioner *partitioner, const struct weir_batch *batch) {
	uint32_t done = 0;
	for (uint32_t taken = 1; taken > 0 && done < batch->count; done += taken) {
		struct weir_batch rest = weir_batch_slice(batch, done, batch->count - done);
		if (!combiner_is_on(partitioner->combiner))
			return done + write_plain(writer, partitioner, &rest);
		bool passed_over = false;
		taken = combiner_take(partitioner->combiner, &rest, &passed_over);
		rest.count = 1;
		if (passed_over)
			taken = write_plain(writer, partitioner, &rest);
	}
	return done;
}

uint32_t
partition(struct writer *writer, struct partitioner *partitioner, const struct weir_batch *batch) {
	return partitioner->combiner != NULL ? write_combined(writer, partitioner, batch)
					     : write_plain(writer, partitioner, batch);
}
