// An endpoint's thread, and the crates that it has on the way.
#include "dataplane/base/error.h"
#include "dataplane/worker/worker.h"
#include "drivers/connectors/endpoint/internal.h"
#include "drivers/host/clock.h"

#include <stdlib.h>

static bool is_source(const struct weir_task *task) {
	return (task->info.stage->traits & WEIR_SOURCE) != 0;
}

void endpoint_adapt(struct weir_task *task) {
	task->op = is_source(task) ? &source_adapter : &sink_adapter;
	task->poll = is_source(task) ? source_poll : sink_poll;
	task->saves_later = !is_source(task);
}

struct weir_endpoint *endpoint_new(struct weir_task *task) {
	struct weir_endpoint *endpoint =
		aligned_alloc(_Alignof(struct weir_endpoint), sizeof(*endpoint));
	if (endpoint == NULL) {
		error_no_memory(&task->error);
		return NULL;
	}
	*endpoint = (struct weir_endpoint){.task = task};
	task->adapter = endpoint;
	return alarm_init(&endpoint->alarm, &task->error) < 0 ? NULL : endpoint;
}

static void *run_thread(void *argument) {
	struct weir_endpoint *endpoint = argument;
	struct weir_task *task = endpoint->task;
	while (!endpoint->started)
		if (endpoint_pause(endpoint) == WEIR_CLOSED)
			return NULL;
	int result = task->info.stage->info.op->run(task, endpoint);
	if (result == 0 && !endpoint->closed)
		result = is_source(task) ? source_finish(endpoint)
					 : weir_fail(&task->error, "the sink stopped receiving");
	if (result == -1)
		worker_fail(task);
	return NULL;
}

int endpoint_open(struct weir_endpoint *endpoint) {
	struct weir_task *task = endpoint->task;
	const struct weir_operator *op = task->info.stage->info.op;
	endpoint->opened = true;
	if (op->open != NULL && op->open(task) < 0)
		return -1;
	int code = pthread_create(&endpoint->thread, NULL, run_thread, endpoint);
	if (code != 0)
		return weir_fail(&task->error, "cannot start a thread: %s", strerror(code));
	endpoint->has_thread = true;
	pthread_setname_np(endpoint->thread, is_source(task) ? "weir-source" : "weir-sink");
	return 0;
}

void endpoint_start(struct weir_endpoint *endpoint) {
	if (!atomic_load_explicit(&endpoint->started, memory_order_relaxed)) {
		endpoint->started = true;
		bell_ring(&endpoint->alarm.bell);
	}
}

void endpoint_close(struct weir_task *task) {
	struct weir_endpoint *endpoint = task->adapter;
	if (endpoint == NULL)
		return;
	endpoint->closed = true;
	bell_ring(&endpoint->alarm.bell);
	if (endpoint->has_thread)
		pthread_join(endpoint->thread, NULL);
	if (endpoint->opened && task->info.stage->info.op->close != NULL)
		task->info.stage->info.op->close(task);

	struct mailbox spare = {.sorted = endpoint->dispatch.spare};
	struct mailbox *boxes[] = {&endpoint->sent, &endpoint->returned, &spare};
	for (size_t i = 0; i < COUNT_OF(boxes); i++)
		for (struct crate *crate; (crate = crate_from(boxes[i])) != NULL;)
			crate_free(crate);
	crate_free(endpoint->dispatch.open);
	crate_free(endpoint->current);
	alarm_free(&endpoint->alarm);
	free(endpoint);
	task->adapter = NULL;
}

int endpoint_pause(struct weir_endpoint *endpoint) {
	struct pollfd own;
	if (!endpoint->closed)
		alarm_wait(&endpoint->alarm, &own, 1, NEVER);
	bell_answer(&endpoint->alarm.bell);
	return endpoint->closed ? WEIR_CLOSED : 0;
}

int weir_wait(struct weir_endpoint *endpoint, int fd, short events, int64_t timeout) {
	uint64_t now = clock_now();
	uint64_t end = timeout < 0 ? NEVER : now + timeout;
	for (bell_answer(&endpoint->alarm.bell); !endpoint->closed;
	     bell_answer(&endpoint->alarm.bell)) {
		struct pollfd fds[2] = {[1] = {.fd = fd, .events = events}};
		alarm_wait(&endpoint->alarm, fds, 2, end == NEVER ? NEVER : end - now);
		if (fds[1].revents != 0 || (now = clock_now()) >= end)
			return 0;
	}
	return WEIR_CLOSED;
}

struct crate *dispatch_crate(struct weir_endpoint *endpoint) {
	struct dispatch *dispatch = &endpoint->dispatch;
	if (dispatch->open == NULL && dispatch->spare != NULL) {
		dispatch->open = OWNER(dispatch->spare, struct crate, letter);
		dispatch->spare = dispatch->spare->next;
	}
	if (dispatch->open == NULL && (dispatch->open = calloc(1, sizeof(struct crate))) == NULL)
		error_no_memory(&endpoint->task->error);
	return dispatch->open;
}

int dispatch_send(struct weir_endpoint *endpoint) {
	struct dispatch *dispatch = &endpoint->dispatch;
	struct crate *crate = dispatch->open;
	if (crate == NULL)
		return 0;
	if (crate->pieces.failed || crate->state.failed)
		return error_no_memory(&endpoint->task->error);
	dispatch->open = NULL;
	dispatch->bytes_away += crate->pieces.size;
	dispatch->crates_away++;
	mailbox_post(&endpoint->sent, &crate->letter);
	if (is_source(endpoint->task))
		task_poke(endpoint->task);
	else
		bell_ring(&endpoint->alarm.bell);
	return 0;
}

void dispatch_take_back(struct dispatch *dispatch, struct crate *crate) {
	dispatch->bytes_away -= crate->pieces.size;
	dispatch->crates_away--;
	crate_empty(crate);
	crate->letter.next = dispatch->spare;
	dispatch->spare = &crate->letter;
}
