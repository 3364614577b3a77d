// The spill, which lets a task hand over a record whole without waiting.
#include "dataplane/task/writer.h"

#include "dataplane/base/units.h"

#include <stdlib.h>
#include <string.h>

// Copies `size` bytes from `offset` of a long record as it travels: sizes, key, value.
static void copy_span(uint8_t *to, struct weir_record record, size_t offset, size_t size) {
	const struct wire_long_sizes sizes = {record.key_size, record.value_size};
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

static uint32_t spill_items(const struct spill *spill, const struct lane *lane) {
	return spill->is_description ? lane->count : spill->batch.count;
}

// The lane's next item in the spill: the record, its channel, and the shape of its next fragment.
struct span {
	struct weir_record record;
	uint32_t index;
	struct wire_shape shape;
	size_t left;
};

static struct span next_span(const struct spill *spill, const struct lane *lane) {
	struct span span = {
		.record =
			weir_batch_at(&spill->batch, spill->is_description ? 0 : lane->spill_done),
		.index = lane->fragment_index,
		.shape = layout_shape(LAYOUT_MORE),
	};
	span.left = sizeof(struct wire_long_sizes) + record_size(span.record) - lane->fragment_sent;
	if (lane->fragment_sent == 0) {
		span.shape =
			layout_shape(spill->is_description ? LAYOUT_DESCRIPTION : LAYOUT_FIRST);
		span.index = spill->is_description ? lane->first + lane->spill_done
						   : lane_route(lane, span.record);
	}
	return span;
}

static void finish_span(struct lane *lane) {
	lane->fragment_sent = 0;
	lane->spill_done++;
	lane->next = lane_turn_after(lane, lane->next);
}

static bool send_fragment(struct writer *writer, struct lane *lane) {
	struct output *output = &writer->output;
	struct span span = next_span(&writer->spill, lane);
	uint32_t size = min_u64(span.left, output->payload_max);
	if (!output_renew(output, span.index, span.shape, size))
		return false;
	copy_span(output->cursors[span.index].at, span.record, lane->fragment_sent, size);
	output->cursors[span.index].at += size;
	output_seal(&output->channels[span.index]);
	lane->fragment_index = span.index;
	lane->fragment_sent += size;
	if (size == span.left)
		finish_span(lane);
	return true;
}

static bool drain_lane(struct writer *writer, struct lane *lane) {
	const struct spill *spill = &writer->spill;
	while (lane->spill_done < spill_items(spill, lane)) {
		if (!spill->is_description && lane->fragment_sent == 0) {
			struct weir_batch rest = weir_batch_slice(
				&spill->batch, lane->spill_done,
				spill->batch.count - lane->spill_done);
			uint32_t written = lane_write(writer, lane, &rest);
			lane->spill_done += written;
			if (written == rest.count)
				break;
			if (!writer_must_split(writer, weir_batch_at(&rest, written)) ||
			    writer->shape.record_size != 0)
				return false;
		}
		if (!send_fragment(writer, lane))
			return false;
	}
	return true;
}

void writer_load_spill(struct writer *writer, struct weir_batch batch, bool is_description) {
	writer->spill.batch = batch;
	writer->spill.is_description = is_description;
	for (uint32_t i = 0; i < writer->lane_count; i++)
		writer->lanes[i].spill_done = 0;
}

static bool drain_spill(struct writer *writer) {
	bool drained = true;
	for (uint32_t i = 0; i < writer->lane_count && writer->spill.batch.count > 0; i++)
		drained &= drain_lane(writer, &writer->lanes[i]);
	if (drained)
		writer->spill.batch.count = 0;
	return drained;
}

// The spill points at the caller's memory until it turns out that something must wait.
static void own_spill(struct spill *spill) {
	struct weir_batch *batch = &spill->batch;
	size_t size = 0;
	for (uint32_t i = 0; i < batch->count; i++)
		size += record_size(weir_batch_at(batch, i));
	spill->bytes.size = spill->records.size = 0;
	uint8_t *to = buffer_extend(&spill->bytes, size);
	struct weir_record *records = (struct weir_record *)buffer_extend(
		&spill->records, batch->count * sizeof(struct weir_record));
	if (to == NULL || records == NULL) {
		spill->bytes.failed = true;
		batch->count = 0;
		return;
	}
	for (uint32_t i = 0; i < batch->count; i++) {
		struct weir_record from = weir_batch_at(batch, i);
		records[i] = (struct weir_record){
			to, to + from.key_size, from.key_size, from.value_size};
		copy_span(to, from, sizeof(struct wire_long_sizes), record_size(from));
		to += record_size(from);
	}
	if (batch->records != NULL)
		batch->records = records;
	batch->packed = spill->bytes.data;
}

bool writer_spill(struct writer *writer, struct weir_batch batch, bool is_description) {
	writer_load_spill(writer, batch, is_description);
	if (drain_spill(writer))
		return true;
	own_spill(&writer->spill);
	return false;
}

// Only with an empty spill, or partial results could get between the fragments of a record.
static bool drain_combiners(struct writer *writer, bool all) {
	bool drained = true;
	for (struct lane *lane = writer->lanes; lane < writer->lanes + writer->lane_count; lane++) {
		if (lane->combiner != NULL && all)
			combiner_end_round(lane->combiner);
		drained &= lane->combiner == NULL || combiner_drain(lane->combiner);
	}
	return drained;
}

bool writer_settle(struct writer *writer) {
	return writer->spill.batch.count == 0 &&
		(!writer->combines || drain_combiners(writer, true));
}

uint64_t writer_deadline(const struct writer *writer) {
	uint64_t deadline = NEVER;
	for (uint32_t i = 0; writer->combines && i < writer->lane_count; i++)
		if (writer->lanes[i].combiner != NULL)
			deadline = min_u64(deadline, combiner_deadline(writer->lanes[i].combiner));
	return deadline;
}

bool writer_drain(struct writer *writer) {
	if (writer->spill.batch.count > 0 && !drain_spill(writer))
		return false;
	if (writer->combines && !drain_combiners(writer, writer->description_due))
		return false;
	if (!writer->description_due)
		return true;
	writer->description_due = false;
	const struct weir_record record = {
		.value = writer->description.data, .value_size = writer->description.size};
	return writer_spill(writer, (struct weir_batch){.records = &record, .count = 1}, true);
}

void writer_save_spill(const struct writer *writer, struct buffer *saved) {
	const struct spill *spill = &writer->spill;
	for (uint32_t i = 0; i < writer->lane_count && spill->batch.count > 0; i++) {
		for (struct lane lane = writer->lanes[i];
		     lane.spill_done < spill_items(spill, &lane); finish_span(&lane)) {
			struct span span = next_span(spill, &lane);
			piece_begin(
				saved, writer->output.channels[span.index].address, span.shape,
				span.left);
			uint8_t *to = buffer_extend(saved, span.left);
			if (to != NULL)
				copy_span(to, span.record, lane.fragment_sent, span.left);
		}
	}
	for (uint32_t i = 0; i < writer->lane_count; i++)
		if (writer->lanes[i].combiner != NULL)
			combiner_save(writer->lanes[i].combiner, saved);
}

void writer_free(struct writer *writer) {
	for (uint32_t i = 0; i < writer->lane_count; i++)
		free(writer->lanes[i].combiner);
	buffer_free(&writer->spill.bytes);
	buffer_free(&writer->spill.records);
	buffer_free(&writer->description);
	free(writer->lanes);
}
