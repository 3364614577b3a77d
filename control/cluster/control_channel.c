#include "control/cluster/control_channel.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/runtime/worker.h"

#include <stdlib.h>

struct control_channel {
	struct mpsc_queue outbox;
	struct mpsc_queue *inbox;
};

int control_channel_post(
	struct mpsc_queue *queue, uint32_t from, bool for_observer, struct weir_bytes bytes,
	struct weir_error *error) {
	struct control_message *message = malloc(sizeof(*message) + bytes.size);
	if (message == NULL)
		return error_no_memory(error);
	message->from = from;
	message->size = bytes.size;
	message->for_observer = for_observer;
	memcpy(message->data, bytes.data, bytes.size);
	mpsc_push(queue, &message->queue_node);
	return 0;
}

// A message travels as a record's value. One for the observer is marked by having a key.
static int process(struct weir_task *handle, const struct weir_batch *batch) {
	struct task *task = handle->task;
	struct control_channel *channel = task->handle.data;
	for (uint32_t i = 0; i < batch->count; i++) {
		const struct weir_record record = weir_batch_at(batch, i);
		if (control_channel_post(
			    channel->inbox, task->handle.info.index, record.key_size > 0,
			    (struct weir_bytes){record.value, record.value_size},
			    &task->handle.error) < 0)
			return -1;
	}
	worker_ring_control(task->worker);
	return (int)batch->count;
}

static int send_outbox(struct task *task) {
	struct control_channel *channel = task->handle.data;
	int taken = 1;
	for (struct mpsc_node *queue_node;
	     taken > 0 && (queue_node = mpsc_peek(&channel->outbox)) != NULL;) {
		const struct control_message *message =
			OWNER(queue_node, struct control_message, queue_node);
		const struct weir_record record = {
			.key = (const uint8_t *)"o",
			.key_size = message->for_observer,
			.value = message->data,
			.value_size = message->size};
		taken = weir_emit(
			&task->handle, &(struct weir_batch){.records = &record, .count = 1});
		if (taken > 0)
			free(mpsc_pop(&channel->outbox));
	}
	weir_flush(&task->handle);
	return taken < 0 ? -1 : 0;
}

static void close_channel(struct weir_task *handle) {
	struct task *task = handle->task;
	struct control_channel *channel = task->handle.data;
	control_channel_discard(&channel->outbox);
	free(channel);
}

static const struct weir_operator control_channel_operator = {
	.name = "control",
	.process = process,
	.close = close_channel,
};

struct weir_stage control_channel_stage(void) {
	return (struct weir_stage){
		.info = {.name = "(control)", .op = &control_channel_operator, .record_max = GIB}};
}

int control_channel_adapt(struct task *task, struct mpsc_queue *inbox, struct weir_error *error) {
	struct control_channel *channel = calloc(1, sizeof(*channel));
	if (channel == NULL)
		return error_no_memory(error);
	channel->inbox = inbox;
	task->handle.data = channel;
	task_set_poll(task, send_outbox);
	task->opened = true;
	task_start(task);
	return 0;
}

int control_channel_send(
	struct task *task, bool for_observer, struct weir_bytes bytes, struct weir_error *error) {
	struct control_channel *channel = task->handle.data;
	int result = control_channel_post(&channel->outbox, 0, for_observer, bytes, error);
	task_notify(task);
	return result;
}

struct control_message *control_channel_receive(struct mpsc_queue *inbox) {
	struct mpsc_node *queue_node = mpsc_pop(inbox);
	return queue_node != NULL ? OWNER(queue_node, struct control_message, queue_node) : NULL;
}

void control_channel_discard(struct mpsc_queue *queue) {
	for (struct mpsc_node *queue_node; (queue_node = mpsc_pop(queue)) != NULL;)
		free(OWNER(queue_node, struct control_message, queue_node));
}
