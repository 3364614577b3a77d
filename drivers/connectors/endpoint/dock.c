#include "drivers/connectors/endpoint/dock.h"

#include "dataplane/base/error.h"
#include "drivers/connectors/endpoint/internal.h"
#include "drivers/host/clock.h"

#include <stdlib.h>
#include <sys/eventfd.h>

struct dock {
	struct alarm alarm; // for its descriptor
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct list offered;
	struct list held;
	struct list returned; // kept, so that a call on one is an error and not a crash
	bool shut;
};

#define DOCKED(node) OWNER(node, struct weir_endpoint, dock_node)

struct dock *dock_new(struct weir_error *error) {
	struct dock *dock = aligned_alloc(_Alignof(struct dock), sizeof(*dock));
	if (dock == NULL) {
		error_no_memory(error);
		return NULL;
	}
	*dock = (struct dock){
		.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
	list_init(&dock->offered);
	list_init(&dock->held);
	list_init(&dock->returned);
	if (alarm_init(&dock->alarm, error) == 0)
		return dock;
	free(dock);
	return NULL;
}

void dock_free(struct dock *dock) {
	if (dock == NULL)
		return;
	LIST_EACH (node, &dock->returned)
		free(DOCKED(node));
	alarm_free(&dock->alarm);
	free(dock);
}

int dock_fd(const struct dock *dock) {
	return dock->alarm.fd;
}

static void announce_and_unlock(struct dock *dock) {
	eventfd_t rings = 0;
	if (dock->shut || !list_empty(&dock->offered))
		eventfd_write(dock->alarm.fd, 1);
	else
		eventfd_read(dock->alarm.fd, &rings);
	pthread_cond_broadcast(&dock->changed);
	pthread_mutex_unlock(&dock->lock);
}

static uint64_t deadline_after(int64_t timeout) {
	return timeout < 0 ? NEVER : clock_now() + timeout;
}

// False once the deadline has passed.
static bool await_change(struct dock *dock, uint64_t deadline) {
	const struct timespec until = clock_span(deadline);
	if (deadline == NEVER)
		return pthread_cond_wait(&dock->changed, &dock->lock) == 0;
	return pthread_cond_clockwait(&dock->changed, &dock->lock, CLOCK_MONOTONIC, &until) == 0;
}

int dock_offer(struct dock *dock, struct weir_endpoint *endpoint, struct weir_error *error) {
	if (dock == NULL)
		return weir_reject_option(
			endpoint->face.info.stage, NULL, error,
			"%s needs a program that calls weir_job_start and opens its endpoints",
			endpoint->face.op->name);
	pthread_mutex_lock(&dock->lock);
	list_append(&dock->offered, &endpoint->dock_node);
	announce_and_unlock(dock);
	return 0;
}

bool dock_withdraw(struct dock *dock, struct weir_endpoint *endpoint) {
	if (dock == NULL)
		return false;
	pthread_mutex_lock(&dock->lock);
	bool claimed = endpoint->claimed;
	if (claimed)
		endpoint_release(endpoint);
	else
		list_remove(&endpoint->dock_node);
	announce_and_unlock(dock);
	return claimed;
}

static struct weir_endpoint *
find(struct list *list, const struct weir_stage *stage, uint32_t task) {
	LIST_EACH (node, list)
		if (DOCKED(node)->face.info.stage == stage && DOCKED(node)->face.info.index == task)
			return DOCKED(node);
	return NULL;
}

static int try_claim(
	struct dock *dock, const struct weir_stage *stage, uint32_t task,
	struct weir_endpoint **endpoint, struct weir_error *error) {
	if (find(&dock->held, stage, task) != NULL)
		return weir_fail(
			error, "stage %s, task %u: its endpoint is open already; close that first",
			stage->info.name, task);
	if (dock->shut)
		return WEIR_CLOSED;
	if ((*endpoint = find(&dock->offered, stage, task)) == NULL)
		return WEIR_AGAIN;
	(*endpoint)->holders++;
	(*endpoint)->claimed = true;
	list_remove(&(*endpoint)->dock_node);
	list_append(&dock->held, &(*endpoint)->dock_node);
	return 0;
}

int dock_claim(
	struct dock *dock, const struct weir_stage *stage, uint32_t task, int64_t timeout,
	struct weir_endpoint **endpoint, struct weir_error *error) {
	uint64_t deadline = deadline_after(timeout);
	int result = 0;
	pthread_mutex_lock(&dock->lock);
	while ((result = try_claim(dock, stage, task, endpoint, error)) == WEIR_AGAIN &&
	       await_change(dock, deadline))
		;
	if (result == 0)
		announce_and_unlock(dock);
	else
		pthread_mutex_unlock(&dock->lock);
	return result;
}

static void take_back(struct dock *dock, struct weir_endpoint *endpoint) {
	endpoint_leave(endpoint, false);
	endpoint->closed = true;
	endpoint->face.saving = endpoint->nonblocking = false;
	list_remove(&endpoint->dock_node);
	list_append(&dock->returned, &endpoint->dock_node);
	endpoint_release(endpoint);
}

void weir_endpoint_close(struct weir_endpoint *endpoint) {
	if (endpoint == NULL || endpoint->face.op->run != NULL)
		return;
	struct dock *dock = endpoint->face.info.stage->dock;
	pthread_mutex_lock(&dock->lock);
	if (find(&dock->held, endpoint->face.info.stage, endpoint->face.info.index) == endpoint)
		take_back(dock, endpoint);
	announce_and_unlock(dock);
}

void dock_shut(struct dock *dock) {
	pthread_mutex_lock(&dock->lock);
	dock->shut = true;
	LIST_EACH (node, &dock->held)
		endpoint_shut(DOCKED(node));
	announce_and_unlock(dock);
}

bool dock_has_open(struct dock *dock) {
	pthread_mutex_lock(&dock->lock);
	bool any = !list_empty(&dock->held);
	pthread_mutex_unlock(&dock->lock);
	return any;
}

void dock_await_return(struct dock *dock) {
	pthread_mutex_lock(&dock->lock);
	while (!list_empty(&dock->held))
		await_change(dock, NEVER);
	pthread_mutex_unlock(&dock->lock);
}

void dock_recall(struct dock *dock) {
	pthread_mutex_lock(&dock->lock);
	LIST_EACH (node, &dock->held)
		take_back(dock, DOCKED(node));
	announce_and_unlock(dock);
}

bool dock_await_shut(struct dock *dock, int64_t timeout) {
	uint64_t deadline = deadline_after(timeout);
	pthread_mutex_lock(&dock->lock);
	while (!dock->shut && await_change(dock, deadline))
		;
	bool shut = dock->shut;
	pthread_mutex_unlock(&dock->lock);
	return shut;
}
