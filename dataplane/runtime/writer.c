// The overflow, which lets a task hand over a record whole without waiting.
#include "dataplane/runtime/writer.h"

#include "dataplane/base/units.h"

#include <stdlib.h>
#include <string.h>

// Copies `size` bytes from `offset` of a long record as it travels: sizes, key, value.
static void copy_span(uint8_t *to, struct weir_record record, size_t offset, size_t size) {
	const struct long_record_sizes sizes = {record.key_size, record.value_size};
	const struct weir_bytes parts[] = {
		{&sizes, sizeof(sizes)},
		{record.key, record.key_size},
		{record.value, record.value_size}};
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		size_t skipped = min_u64(offset, parts[i].size);
		size_t run = min_u64(size, parts[i].size - skipped);
		if (run > 0)
			to = mempcpy(to, (const uint8_t *)parts[i].data + skipped, run);
		offset -= skipped;
		size -= run;
	}
}

static uint32_t
overflow_items(const struct overflow *overflow, const struct partitioner *partitioner) {
	return overflow->is_description ? partitioner->count : overflow->batch.count;
}

// The partitioner's next item in the overflow: the record, its channel, and the shape of its next
// fragment.
struct span {
	struct weir_record record;
	uint32_t index;
	struct payload_format format;
	size_t left;
};

static struct span
next_span(const struct overflow *overflow, const struct partitioner *partitioner) {
	struct span span = {
		.record = weir_batch_at(
			&overflow->batch,
			overflow->is_description ? 0 : partitioner->overflow_done),
		.index = partitioner->fragment_index,
		.format = layout_format(LAYOUT_MORE),
	};
	span.left = sizeof(struct long_record_sizes) + record_size(span.record) -
		partitioner->fragment_sent;
	if (partitioner->fragment_sent == 0) {
		span.format =
			layout_format(overflow->is_description ? LAYOUT_DESCRIPTION : LAYOUT_FIRST);
		span.index = overflow->is_description
			? partitioner->first + partitioner->overflow_done
			: partitioner_route(partitioner, span.record);
	}
	return span;
}

static void finish_span(struct partitioner *partitioner) {
	partitioner->fragment_sent = 0;
	partitioner->overflow_done++;
	partitioner->next = partitioner_turn_after(partitioner, partitioner->next);
}

static bool send_fragment(struct writer *writer, struct partitioner *partitioner) {
	struct send_pool *output = &writer->output;
	struct span span = next_span(&writer->overflow, partitioner);
	uint32_t size = min_u64(span.left, output->payload_max);
	if (!send_pool_renew(output, span.index, span.format, size))
		return false;
	copy_span(output->cursors[span.index].at, span.record, partitioner->fragment_sent, size);
	output->cursors[span.index].at += size;
	send_stream_seal(&output->channels[span.index]);
	partitioner->fragment_index = span.index;
	partitioner->fragment_sent += size;
	if (size == span.left)
		finish_span(partitioner);
	return true;
}

static bool drain_partitioner(struct writer *writer, struct partitioner *partitioner) {
	const struct overflow *overflow = &writer->overflow;
	while (partitioner->overflow_done < overflow_items(overflow, partitioner)) {
		if (!overflow->is_description && partitioner->fragment_sent == 0) {
			struct weir_batch rest = weir_batch_slice(
				&overflow->batch, partitioner->overflow_done,
				overflow->batch.count - partitioner->overflow_done);
			uint32_t written = partition(writer, partitioner, &rest);
			partitioner->overflow_done += written;
			if (written == rest.count)
				break;
			if (!writer_must_split(writer, weir_batch_at(&rest, written)) ||
			    writer->format.record_size != 0)
				return false;
		}
		if (!send_fragment(writer, partitioner))
			return false;
	}
	return true;
}

void writer_load_overflow(struct writer *writer, struct weir_batch batch, bool is_description) {
	writer->overflow.batch = batch;
	writer->overflow.is_description = is_description;
	for (uint32_t i = 0; i < writer->partitioner_count; i++)
		writer->partitioners[i].overflow_done = 0;
}

static bool drain_overflow(struct writer *writer) {
	bool drained = true;
	for (uint32_t i = 0; i < writer->partitioner_count && writer->overflow.batch.count > 0; i++)
		drained &= drain_partitioner(writer, &writer->partitioners[i]);
	if (drained)
		writer->overflow.batch.count = 0;
	return drained;
}

// The overflow points at the caller's memory until it turns out that something must wait.
static void own_overflow(struct overflow *overflow) {
	struct weir_batch *batch = &overflow->batch;
	size_t size = 0;
	for (uint32_t i = 0; i < batch->count; i++)
		size += record_size(weir_batch_at(batch, i));
	overflow->bytes.size = overflow->records.size = 0;
	uint8_t *to = buffer_extend(&overflow->bytes, size);
	struct weir_record *records = (struct weir_record *)buffer_extend(
		&overflow->records, batch->count * sizeof(struct weir_record));
	if (to == NULL || records == NULL) {
		overflow->bytes.failed = true;
		batch->count = 0;
		return;
	}
	for (uint32_t i = 0; i < batch->count; i++) {
		struct weir_record from = weir_batch_at(batch, i);
		records[i] = (struct weir_record){
			to, to + from.key_size, from.key_size, from.value_size};
		copy_span(to, from, sizeof(struct long_record_sizes), record_size(from));
		to += record_size(from);
	}
	if (batch->records != NULL)
		batch->records = records;
	batch->packed = overflow->bytes.data;
}

bool writer_overflow(struct writer *writer, struct weir_batch batch, bool is_description) {
	writer_load_overflow(writer, batch, is_description);
	if (drain_overflow(writer))
		return true;
	own_overflow(&writer->overflow);
	return false;
}

// Only with an empty overflow, or partial results could get between the fragments of a record.
static bool drain_combiners(struct writer *writer, bool all) {
	bool drained = true;
	for (struct partitioner *partitioner = writer->partitioners;
	     partitioner < writer->partitioners + writer->partitioner_count; partitioner++) {
		if (partitioner->combiner != NULL && all)
			combiner_end_round(partitioner->combiner);
		drained &= partitioner->combiner == NULL || combiner_drain(partitioner->combiner);
	}
	return drained;
}

bool writer_settle(struct writer *writer) {
	return writer->overflow.batch.count == 0 &&
		(!writer->combines || drain_combiners(writer, true));
}

uint64_t writer_deadline(const struct writer *writer) {
	uint64_t deadline = NEVER;
	for (uint32_t i = 0; writer->combines && i < writer->partitioner_count; i++)
		if (writer->partitioners[i].combiner != NULL)
			deadline = min_u64(
				deadline, combiner_deadline(writer->partitioners[i].combiner));
	return deadline;
}

bool writer_drain(struct writer *writer) {
	if (writer->overflow.batch.count > 0 && !drain_overflow(writer))
		return false;
	if (writer->combines && !drain_combiners(writer, writer->description_due))
		return false;
	if (!writer->description_due)
		return true;
	writer->description_due = false;
	const struct weir_record record = {
		.value = writer->description.data, .value_size = writer->description.size};
	return writer_overflow(writer, (struct weir_batch){.records = &record, .count = 1}, true);
}

void writer_save_overflow(const struct writer *writer, struct buffer *saved) {
	const struct overflow *overflow = &writer->overflow;
	for (uint32_t i = 0; i < writer->partitioner_count && overflow->batch.count > 0; i++) {
		for (struct partitioner partitioner = writer->partitioners[i];
		     partitioner.overflow_done < overflow_items(overflow, &partitioner);
		     finish_span(&partitioner)) {
			struct span span = next_span(overflow, &partitioner);
			payload_begin(
				saved, writer->output.channels[span.index].address, span.format,
				span.left);
			uint8_t *to = buffer_extend(saved, span.left);
			if (to != NULL)
				copy_span(to, span.record, partitioner.fragment_sent, span.left);
		}
	}
	for (uint32_t i = 0; i < writer->partitioner_count; i++)
		if (writer->partitioners[i].combiner != NULL)
			combiner_save(writer->partitioners[i].combiner, saved);
}

void writer_free(struct writer *writer) {
	for (uint32_t i = 0; i < writer->partitioner_count; i++)
		free(writer->partitioners[i].combiner);
	buffer_free(&writer->overflow.bytes);
	buffer_free(&writer->overflow.records);
	buffer_free(&writer->description);
	free(writer->partitioners);
}
