// An endpoint's life, and the thread of a `run` operator.
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/worker/worker.h"
#include "drivers/connectors/endpoint/dock.h"
#include "drivers/connectors/endpoint/internal.h"
#include "drivers/host/clock.h"
#include "drivers/host/threads.h"

#include <stdlib.h>

const struct weir_operator from_program_operator = {
	.name = "from-program",
	.help = "Takes the records that the program's own threads send",
	.traits = WEIR_SOURCE | WEIR_PROGRAM | WEIR_IN_PLACE,
};

const struct weir_operator to_program_operator = {
	.name = "to-program",
	.help = "Hands records to the program's own threads",
	.traits = WEIR_SINK | WEIR_PROGRAM | WEIR_IN_PLACE,
};

static bool is_source(const struct weir_task *task) {
	return (task->info.stage->traits & WEIR_SOURCE) != 0;
}

void endpoint_adapt(struct weir_task *task) {
	task->op = is_source(task) ? &source_adapter : &sink_adapter;
	task->poll = is_source(task) ? source_poll : sink_poll;
	task->saves_later = !is_source(task);
}

static void pass_on_gauge(struct weir_task *face, uint32_t index, uint64_t value) {
	struct weir_endpoint *endpoint = OWNER(face, struct weir_endpoint, face);
	pthread_mutex_lock(&endpoint->lock);
	if (endpoint->task != NULL)
		weir_set_gauge(endpoint->task, index, value);
	pthread_mutex_unlock(&endpoint->lock);
}

struct weir_endpoint *endpoint_new(struct weir_task *task) {
	struct weir_endpoint *endpoint =
		aligned_alloc(_Alignof(struct weir_endpoint), sizeof(*endpoint));
	if (endpoint == NULL) {
		error_no_memory(&task->error);
		return NULL;
	}
	*endpoint = (struct weir_endpoint){
		.face =
			{.world = task->world,
	                 .set_gauge = pass_on_gauge,
	                 .op = task->info.stage->info.op,
	                 .info = task->info,
	                 .restored = task->restored,
	                 .restored_entries = task->restored_entries},
		.run = *task->info.run,
		.is_source = is_source(task),
		.payload_max = task->writer.output.payload_max,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.task = task,
		.holders = 1,
	};
	endpoint->face.info.run = &endpoint->run;
	list_init(&endpoint->dock_node);
	task->restored = task->restored_entries = (struct buffer){0};
	task->adapter = endpoint;
	return alarm_init(&endpoint->alarm, &task->error) < 0 ? NULL : endpoint;
}

struct weir_task *weir_endpoint_task(struct weir_endpoint *endpoint) {
	return &endpoint->face;
}

void endpoint_poke(struct weir_endpoint *endpoint) {
	pthread_mutex_lock(&endpoint->lock);
	if (endpoint->task != NULL)
		task_poke(endpoint->task);
	pthread_mutex_unlock(&endpoint->lock);
}

void endpoint_leave(struct weir_endpoint *endpoint, bool failed) {
	if (endpoint->closed || (endpoint->finished && !failed))
		return;
	endpoint->failure = endpoint->face.error;
	if (endpoint->failure.fault == 0 && !failed)
		weir_fail(
			&endpoint->failure, "%s",
			endpoint->is_source ? "the endpoint was closed without weir_finish"
					    : "the sink stopped receiving before WEIR_CLOSED");
	endpoint->failed = true;
	endpoint_poke(endpoint);
}

static void *run_thread(void *argument) {
	struct weir_endpoint *endpoint = argument;
	while (!endpoint->started)
		if (endpoint_pause(endpoint) == WEIR_CLOSED)
			return NULL;
	int result = endpoint->face.op->run(&endpoint->face, endpoint);
	if (result == 0 && endpoint->is_source && !endpoint->finished) {
		weir_set_blocking(endpoint, true);
		result = weir_finish(endpoint);
	}
	endpoint_leave(endpoint, result != 0);
	return NULL;
}

int endpoint_open(struct weir_endpoint *endpoint) {
	struct weir_task *face = &endpoint->face;
	struct weir_error *error = &endpoint->task->error;
	if (face->op->run == NULL)
		return dock_offer(face->info.stage->dock, endpoint, error);
	endpoint->opened = true;
	endpoint->claimed = true;
	face->saving = endpoint->is_source;
	if (face->op->open != NULL && face->op->open(face) < 0) {
		*error = face->error;
		return -1;
	}
	face->saving = false;
	const char *name = endpoint->is_source ? "weir-source" : "weir-sink";
	if (thread_start(&endpoint->thread, name, run_thread, endpoint, error) < 0)
		return -1;
	endpoint->has_thread = true;
	return 0;
}

int endpoint_poll(struct weir_endpoint *endpoint) {
	if (!atomic_load_explicit(&endpoint->started, memory_order_relaxed)) {
		endpoint->started = true;
		bell_ring(&endpoint->alarm.bell);
	}
	if (!endpoint->failed)
		return 0;
	endpoint->task->error = endpoint->failure;
	return -1;
}

void endpoint_shut(struct weir_endpoint *endpoint) {
	endpoint->closed = true;
	bell_ring(&endpoint->alarm.bell);
}

void endpoint_release(struct weir_endpoint *endpoint) {
	if (--endpoint->holders > 0)
		return;
	struct mailbox spare = {.sorted = endpoint->dispatch.spare};
	struct mailbox *boxes[] = {&endpoint->sent, &endpoint->returned, &spare};
	for (size_t i = 0; i < COUNT_OF(boxes); i++)
		for (struct crate *crate; (crate = crate_from(boxes[i])) != NULL;)
			crate_free(crate);
	crate_free(endpoint->dispatch.open);
	crate_free(endpoint->current);
	free(atomic_exchange(&endpoint->committed, NULL));
	free(endpoint->shown);
	endpoint->shown = NULL;
	free(endpoint->open_slabs);
	free(endpoint->face.writer.output.cursors);
	task_free(&endpoint->face);
	alarm_free(&endpoint->alarm);
	endpoint->alarm.fd = -1;
	endpoint->alarm.bell.wake = NULL;
}

// False if the thread is still running after worker.block-timeout.
static bool join_thread(struct weir_endpoint *endpoint, const struct weir_task *task) {
	struct timespec deadline = clock_span(clock_now() + task->worker->config.block_timeout);
	if (pthread_clockjoin_np(endpoint->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
		return true;
	log_line(
		LOG_WARNING,
		"stage %s, task %u: the operator's thread has not returned within "
		"worker.block-timeout of its endpoint closing, and is left behind",
		task->info.stage->info.name, task->info.index);
	pthread_detach(endpoint->thread);
	stage_abandon(task->info.stage);
	return false;
}

void endpoint_close(struct weir_task *task) {
	struct weir_endpoint *endpoint = task->adapter;
	if (endpoint == NULL)
		return;
	task->adapter = NULL;
	pthread_mutex_lock(&endpoint->lock);
	endpoint->task = NULL;
	pthread_mutex_unlock(&endpoint->lock);
	endpoint_shut(endpoint);
	if (endpoint->has_thread && !join_thread(endpoint, task))
		return;
	if (endpoint->opened && endpoint->face.op->close != NULL)
		endpoint->face.op->close(&endpoint->face);
	if (endpoint->face.op->run == NULL && dock_withdraw(task->info.stage->dock, endpoint))
		return;
	endpoint_release(endpoint);
	free(endpoint);
}
