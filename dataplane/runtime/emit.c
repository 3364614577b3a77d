// The calls with which an operator puts records into its writer.
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/runtime/task.h"

#include <string.h>

#define OVERFLOW_BYTES (16 * KIB)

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
	if (task->writer.partitioner_count == 0)
		return weir_fail(&task->error, "%s was called by a task that has no output", call);
	return weir_fail(
		&task->error, "%s cannot be called in `open`, `close` or `snapshot`", call);
}

static inline int require_output(struct weir_task *task, const char *call) {
	return task->in_turn && !task->saving && task->writer.partitioner_count > 0
		? 0
		: misplaced(task, call);
}

// How much goes through the overflow at once, unless one record is larger. An aligned barrier waits
// for the overflow, so where a channel is debloated that is one frame's worth.
static uint64_t overflow_room(const struct writer *writer) {
	uint64_t room = OVERFLOW_BYTES;
	for (uint32_t i = 0; i < writer->partitioner_count; i++) {
		const struct partitioner *partitioner = &writer->partitioners[i];
		uint32_t fill =
			writer->output.channels[partitioner->first + partitioner->next].credit.fill;
		if (fill < writer->output.payload_max)
			room = min_u64(room, max_u64(fill, 1));
	}
	return room;
}

// The leading records that may go through the overflow together, or -1.
static int overflow_load_size(struct weir_task *task, const struct weir_batch *batch) {
	uint32_t most =
		task->writer.partitioner_count == 1 ? 1 : min_u64(batch->count, OVERFLOW_RECORDS);
	uint64_t bytes = 0;
	uint32_t count = 0;
	for (uint64_t room = overflow_room(&task->writer); count < most && bytes < room; count++) {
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
	bool direct = writer->partitioner_count == 1 &&
		task->info.stage->info.record_max >= writer->output.payload_max;
	struct weir_batch rest = *batch;
	while (rest.count > 0 && writer_drain(writer)) {
		int taken = direct ? (int)partition(writer, writer->partitioners, &rest) : 0;
		if (taken == 0) {
			if (direct &&
			    (!writer_must_split(writer, weir_batch_at(&rest, 0)) ||
			     writer->format.record_size != 0))
				break;
			if ((taken = overflow_load_size(task, &rest)) < 0)
				return -1;
			writer_overflow(writer, weir_batch_slice(&rest, 0, taken), false);
		}
		rest = weir_batch_slice(&rest, taken, rest.count - taken);
	}
	if (writer->overflow.bytes.failed)
		return error_no_memory(&task->error);
	counter_add(&task->counters.records_out, batch->count - rest.count);
	return (int)(batch->count - rest.count);
}

// Stages packed records in the overflow, which the next call or the end of the turn drains.
static int reserve_in_overflow(struct weir_task *task, struct weir_batch keys, uint8_t **values) {
	struct overflow *overflow = &task->writer.overflow;
	keys.count = clamp_u64(overflow_room(&task->writer) / keys.record_size, 1, keys.count);
	overflow->bytes.size = 0;
	uint8_t *to = buffer_extend(&overflow->bytes, (size_t)keys.count * keys.record_size);
	if (to == NULL)
		return error_no_memory(&task->error);
	for (uint32_t i = 0; i < keys.count; i++)
		values[i] = copy_field(
			to + (size_t)i * keys.record_size, keys.packed + (size_t)i * keys.key_size,
			keys.key_size);
	keys.packed = to;
	writer_load_overflow(&task->writer, keys, false);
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
	int taken = writer->partitioner_count == 1 && !partitioner_combines(writer->partitioners) &&
			writer_packs(writer, key_size, size)
		? (int)partitioner_reserve(writer, writer->partitioners, keys, count, values)
		: reserve_in_overflow(task, batch, values);
	counter_add(&task->counters.records_out, taken > 0 ? taken : 0);
	return taken;
}

int weir_describe(struct weir_task *task, struct weir_bytes description) {
	struct writer *writer = &task->writer;
	if (bytes_equal(description, buffer_bytes(&writer->description)))
		return 0;
	if (task->worker == NULL || writer->partitioner_count == 0)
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
	send_pool_seal_all(&task->writer.output);
}
