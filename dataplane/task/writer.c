// Emitting, and the spill that lets a task hand over a record whole without waiting.
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/task/task.h"

#include <stdlib.h>
#include <string.h>

#define SPILL_BYTES (16 * KIB)

static uint64_t record_size(struct weir_record record) {
	return (uint64_t)record.key_size + record.value_size;
}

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
	lane->next = (lane->next + 1) % lane->count;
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

static void load_spill(struct writer *writer, struct weir_batch batch, bool is_description) {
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

static bool spill_through(struct writer *writer, struct weir_batch batch, bool is_description) {
	load_spill(writer, batch, is_description);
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
	return spill_through(writer, (struct weir_batch){.records = &record, .count = 1}, true);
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

int task_check_size(struct weir_task *task, uint64_t size) {
	if (size <= task->info.stage->info.record_max)
		return 0;
	return weir_fail(
		&task->error, "a record of %llu bytes is larger than records.max-size (%u)",
		(unsigned long long)size, task->info.stage->info.record_max);
}

int task_check_batch(struct weir_task *task, const struct weir_batch *batch) {
	if (batch->records != NULL || batch->count == 0 ||
	    (batch->packed != NULL && batch->record_size > 0 &&
	     batch->key_size <= batch->record_size))
		return 0;
	return weir_fail(
		&task->error,
		"a batch needs `records`, or `packed` and a record_size that is above 0 and holds "
	        "the key");
}

__attribute__((cold)) static int misplaced(struct weir_task *task, const char *call) {
	if (task->worker == NULL)
		return weir_fail(&task->error, "%s is for the worker; use the endpoint here", call);
	if (task->writer.lane_count == 0)
		return weir_fail(&task->error, "%s was called by a task that has no output", call);
	return weir_fail(
		&task->error, "%s cannot be called in `open`, `close` or `snapshot`", call);
}

static inline int require_output(struct weir_task *task, const char *call) {
	return task->in_turn && !task->saving && task->writer.lane_count > 0
		? 0
		: misplaced(task, call);
}

// How much goes through the spill at once, unless one record is larger. An aligned barrier waits
// for the spill, so where a channel is debloated that is one frame's worth.
static uint64_t spill_room(const struct writer *writer) {
	uint64_t room = SPILL_BYTES;
	for (uint32_t i = 0; i < writer->lane_count; i++) {
		const struct lane *lane = &writer->lanes[i];
		uint32_t fill = writer->output.channels[lane->first + lane->next].credit.fill;
		if (fill < writer->output.payload_max)
			room = min_u64(room, max_u64(fill, 1));
	}
	return room;
}

// The leading records that may go through the spill together, or -1.
static int spill_load_size(struct weir_task *task, const struct weir_batch *batch) {
	uint32_t most = task->writer.lane_count == 1 ? 1 : min_u64(batch->count, SPILL_RECORDS);
	uint64_t bytes = 0;
	uint32_t count = 0;
	for (uint64_t room = spill_room(&task->writer); count < most && bytes < room; count++) {
		uint64_t size = record_size(weir_batch_at(batch, count));
		if (task_check_size(task, size) < 0)
			return -1;
		bytes += size;
	}
	return (int)count;
}

int weir_emit(struct weir_task *task, const struct weir_batch *batch) {
	struct writer *writer = &task->writer;
	if (require_output(task, "weir_emit") < 0 || task_check_batch(task, batch) < 0)
		return -1;
	// Below a frame's size, the limit would otherwise go unchecked.
	bool direct = writer->lane_count == 1 &&
		task->info.stage->info.record_max >= writer->output.payload_max;
	struct weir_batch rest = *batch;
	while (rest.count > 0 && writer_drain(writer)) {
		int taken = direct ? (int)lane_write(writer, writer->lanes, &rest) : 0;
		if (taken == 0) {
			if (direct &&
			    (!writer_must_split(writer, weir_batch_at(&rest, 0)) ||
			     writer->shape.record_size != 0))
				break;
			if ((taken = spill_load_size(task, &rest)) < 0)
				return -1;
			spill_through(writer, weir_batch_slice(&rest, 0, taken), false);
		}
		rest = weir_batch_slice(&rest, taken, rest.count - taken);
	}
	if (writer->spill.bytes.failed)
		return error_no_memory(&task->error);
	counter_add(&task->counters.records_out, batch->count - rest.count);
	return (int)(batch->count - rest.count);
}

// Stages packed records in the spill, which the next call or the end of the turn drains.
static int reserve_in_spill(struct weir_task *task, struct weir_batch keys, uint8_t **values) {
	struct spill *spill = &task->writer.spill;
	keys.count = clamp_u64(spill_room(&task->writer) / keys.record_size, 1, keys.count);
	spill->bytes.size = 0;
	uint8_t *to = buffer_extend(&spill->bytes, (size_t)keys.count * keys.record_size);
	if (to == NULL)
		return error_no_memory(&task->error);
	for (uint32_t i = 0; i < keys.count; i++)
		values[i] =
			mempcpy(to + (size_t)i * keys.record_size,
		                keys.packed + (size_t)i * keys.key_size, keys.key_size);
	keys.packed = to;
	load_spill(&task->writer, keys, false);
	return (int)keys.count;
}

int weir_reserve(
	struct weir_task *task, const void *keys, uint32_t key_size, uint32_t value_size,
	uint32_t count, uint8_t **values) {
	struct writer *writer = &task->writer;
	uint64_t size = (uint64_t)key_size + value_size;
	if (require_output(task, "weir_reserve") < 0)
		return -1;
	if (size == 0)
		return weir_fail(&task->error, "empty records cannot be reserved; use weir_emit");
	if (task_check_size(task, size) < 0)
		return -1;
	if (count == 0 || !writer_drain(writer))
		return 0;
	struct weir_batch batch = {NULL, keys, count, key_size, size};
	int taken = writer->lane_count == 1 && !lane_combines(writer->lanes) &&
			writer_packs(writer, key_size, size)
		? (int)lane_reserve(writer, writer->lanes, keys, count, values)
		: reserve_in_spill(task, batch, values);
	counter_add(&task->counters.records_out, taken > 0 ? taken : 0);
	return taken;
}

int weir_describe(struct weir_task *task, struct weir_bytes description) {
	struct writer *writer = &task->writer;
	if (bytes_equal(description, buffer_bytes(&writer->description)))
		return 0;
	if (task->worker == NULL || writer->lane_count == 0)
		return misplaced(task, "weir_describe");
	writer->description.size = 0;
	buffer_append(&writer->description, description.data, description.size);
	writer->description_due = true;
	return writer->description.failed ? error_no_memory(&task->error) : 0;
}

void weir_flush(struct weir_task *task) {
	if (require_output(task, "weir_flush") < 0)
		return;
	if (writer_drain(&task->writer))
		writer_settle(&task->writer);
	output_seal_all(&task->writer.output);
}
