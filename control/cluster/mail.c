#include "control/cluster/mail.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/worker/worker.h"

#include <stdlib.h>

struct envelope {
	struct letter letter;
	uint32_t from;
	uint32_t size;
	uint8_t text[];
};

struct post_office {
	struct mailbox outbox;
	struct mailbox *inbox;
};

static int
post(struct mailbox *box, uint32_t from, struct weir_bytes text, struct weir_error *error) {
	struct envelope *envelope = malloc(sizeof(*envelope) + text.size);
	if (envelope == NULL)
		return error_no_memory(error);
	envelope->from = from;
	envelope->size = text.size;
	memcpy(envelope->text, text.data, text.size);
	mailbox_post(box, &envelope->letter);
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
	bell_ring(task->worker->hub.config.control);
	return (int)batch->count;
}

static int send_outbox(struct weir_task *task) {
	struct post_office *office = task->adapter;
	int taken = 1;
	for (struct letter *letter;
	     taken > 0 && (letter = mailbox_peek(&office->outbox)) != NULL;) {
		const struct envelope *envelope = OWNER(letter, struct envelope, letter);
		const struct weir_record record = {
			.value = envelope->text, .value_size = envelope->size};
		taken = weir_emit(task, &(struct weir_batch){.records = &record, .count = 1});
		if (taken > 0)
			free(mailbox_take(&office->outbox));
	}
	weir_flush(task);
	return taken < 0 ? -1 : 0;
}

static void close_office(struct weir_task *task) {
	struct post_office *office = task->adapter;
	mail_discard(&office->outbox);
	free(office);
}

static const struct weir_operator mail_operator = {
	.name = "mail",
	.process = process,
	.close = close_office,
};

struct weir_stage mail_stage(void) {
	return (struct weir_stage){
		.info = {.name = "(mail)", .op = &mail_operator, .record_max = GIB}};
}

int mail_adapt(struct weir_task *task, struct mailbox *inbox, struct weir_error *error) {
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

int mail_send(struct weir_task *task, const json_t *message, struct weir_error *error) {
	struct post_office *office = task->adapter;
	char *text = json_dumps(message, JSON_COMPACT);
	if (text == NULL)
		return error_no_memory(error);
	int result = post(&office->outbox, 0, (struct weir_bytes){text, strlen(text)}, error);
	free(text);
	task_poke(task);
	return result;
}

bool mail_receive(struct mailbox *inbox, uint32_t *from, json_t **message) {
	struct letter *letter = mailbox_take(inbox);
	if (letter == NULL)
		return false;
	struct envelope *envelope = OWNER(letter, struct envelope, letter);
	*from = envelope->from;
	*message = json_loadb((const char *)envelope->text, envelope->size, JSON_ALLOW_NUL, NULL);
	free(envelope);
	return true;
}

void mail_discard(struct mailbox *box) {
	for (struct letter *letter; (letter = mailbox_take(box)) != NULL;)
		free(OWNER(letter, struct envelope, letter));
}
