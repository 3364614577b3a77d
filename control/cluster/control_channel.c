#include "control/cluster/control_channel.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/runtime/worker.h"

#include <stdlib.h>

struct envelope {
	struct mpsc_node queue_node;
	uint32_t from;
	uint32_t size;
	uint8_t text[];
};

struct post_office {
	struct mpsc_queue outbox;
	struct mpsc_queue *inbox;
};

static int
post(struct mpsc_queue *box, uint32_t from, struct weir_bytes text, struct weir_error *error) {
	struct envelope *envelope = malloc(sizeof(*envelope) + text.size);
	if (envelope == NULL)
		return error_no_memory(error);
	envelope->from = from;
	envelope->size = text.size;
	memcpy(envelope->text, text.data, text.size);
	mpsc_push(box, &envelope->queue_node);
	return 0;
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	struct post_office *office = task->adapter;
	for (uint32_t i = 0; i < batch->count; i++) {
		struct weir_record record = weir_batch_at(batch, i);
		if (post(office->inbox, task->info.index,
		         (struct weir_bytes){record.value, record.value_size}, &task->error) < 0)
			return -1;
	}
	doorbell_ring(task->worker->transport.config.control);
	return (int)batch->count;
}

static int send_outbox(struct weir_task *task) {
	struct post_office *office = task->adapter;
	int taken = 1;
	for (struct mpsc_node *queue_node;
	     taken > 0 && (queue_node = mpsc_peek(&office->outbox)) != NULL;) {
		const struct envelope *envelope = OWNER(queue_node, struct envelope, queue_node);
		const struct weir_record record = {
			.value = envelope->text, .value_size = envelope->size};
		taken = weir_emit(task, &(struct weir_batch){.records = &record, .count = 1});
		if (taken > 0)
			free(mpsc_pop(&office->outbox));
	}
	weir_flush(task);
	return taken < 0 ? -1 : 0;
}

static void close_office(struct weir_task *task) {
	struct post_office *office = task->adapter;
	control_channel_discard(&office->outbox);
	free(office);
}

static const struct weir_operator control_channel_operator = {
	.name = "mail",
	.process = process,
	.close = close_office,
};

struct weir_stage control_channel_stage(void) {
	return (struct weir_stage){
		.info = {.name = "(mail)", .op = &control_channel_operator, .record_max = GIB}};
}

int control_channel_adapt(
	struct weir_task *task, struct mpsc_queue *inbox, struct weir_error *error) {
	struct post_office *office = calloc(1, sizeof(*office));
	if (office == NULL)
		return error_no_memory(error);
	office->inbox = inbox;
	task->adapter = office;
	task->poll = send_outbox;
	task->opened = true;
	task_start(task);
	return 0;
}

int control_channel_send(struct weir_task *task, const json_t *message, struct weir_error *error) {
	struct post_office *office = task->adapter;
	char *text = json_dumps(message, JSON_COMPACT);
	if (text == NULL)
		return error_no_memory(error);
	int result = post(&office->outbox, 0, (struct weir_bytes){text, strlen(text)}, error);
	free(text);
	task_notify(task);
	return result;
}

bool control_channel_receive(struct mpsc_queue *inbox, uint32_t *from, json_t **message) {
	struct mpsc_node *queue_node = mpsc_pop(inbox);
	if (queue_node == NULL)
		return false;
	struct envelope *envelope = OWNER(queue_node, struct envelope, queue_node);
	*from = envelope->from;
	*message = json_loadb((const char *)envelope->text, envelope->size, JSON_ALLOW_NUL, NULL);
	free(envelope);
	return true;
}

void control_channel_discard(struct mpsc_queue *box) {
	for (struct mpsc_node *queue_node; (queue_node = mpsc_pop(box)) != NULL;)
		free(OWNER(queue_node, struct envelope, queue_node));
}
