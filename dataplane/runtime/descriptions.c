// The descriptions of a task's inputs. Each distinct one is kept once, under a number.
#include "dataplane/base/error.h"
#include "dataplane/record/trailer.h"
#include "dataplane/runtime/task.h"

static struct weir_bytes description_numbered(const struct reader *reader, uint32_t number) {
	struct weir_bytes all = buffer_bytes(&reader->descriptions);
	for (struct weir_entry entry; entry_take(&all, &entry);)
		if (entry.id == number)
			return entry.bytes;
	return (struct weir_bytes){"", 0};
}

int reader_describe(struct task *task, const struct input_channel *channel) {
	struct weir_bytes description = description_numbered(&task->reader, channel->description);
	task->reader.described = channel->description;
	task->reader.cuts_trailers = !task->handle.info.stage->flags.reads_trailers &&
		bytes_equal(description, TRAILERS_DESCRIPTION);
	if (task->reader.cuts_trailers)
		description.size = 0;
	if ((task->handle.info.stage->traits & WEIR_PASSES) &&
	    weir_describe(&task->handle, description) < 0)
		return -1;
	if (task->handle.op->describe == NULL)
		return 0;
	return task->handle.op->describe(&task->handle, channel->gate - task->gates, description);
}

int reader_take_description(struct input_channel *channel, struct weir_bytes description) {
	struct task *task = channel->gate->task;
	struct reader *reader = &task->reader;
	struct weir_bytes all = buffer_bytes(&reader->descriptions);
	channel->description = 0;
	for (struct weir_entry entry; entry_take(&all, &entry);)
		if (bytes_equal(entry.bytes, description))
			channel->description = entry.id;
	if (channel->description == 0) {
		channel->description = ++reader->description_count;
		entry_append(
			&reader->descriptions,
			(struct weir_entry){channel->description, description});
		if (reader->descriptions.failed)
			return error_no_memory(&task->handle.error);
	}
	return channel->description != reader->described ? reader_describe(task, channel) : 0;
}

void reader_save_descriptions(const struct task *task, struct buffer *saved) {
	if (task->reader.description_count == 0)
		return;
	for (uint32_t i = 0; i < task->handle.info.channel_count; i++)
		buffer_append(saved, &task->inputs[i].description, sizeof(uint32_t));
	buffer_append(saved, task->reader.descriptions.data, task->reader.descriptions.size);
}

int reader_load_descriptions(struct task *task, struct weir_bytes saved) {
	struct reader *reader = &task->reader;
	for (uint32_t i = 0; i < task->handle.info.channel_count; i++)
		bytes_read(&saved, &task->inputs[i].description, sizeof(uint32_t));
	for (struct weir_entry entry; entry_take(&saved, &entry); reader->description_count++)
		entry_append(&reader->descriptions, entry);
	return reader->descriptions.failed ? error_no_memory(&task->handle.error) : 0;
}
