#include "drivers/endpoint/registry.h"

#include "dataplane/base/error.h"
#include "drivers/endpoint/internal.h"
#include "drivers/os/clock.h"

#include <stdlib.h>
#include <sys/eventfd.h>

struct endpoint_registry {
	struct waiter waiter; // for its descriptor
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct list offered;
	struct list held;
	struct list returned; // kept, so that a call on one is an error and not a crash
	bool shut;
};

#define REGISTERED(node) OWNER(node, struct weir_endpoint, registry_node)

struct endpoint_registry *registry_new(struct weir_error *error) {
	struct endpoint_registry *registry =
		aligned_alloc(_Alignof(struct endpoint_registry), sizeof(*registry));
	if (registry == NULL) {
		error_no_memory(error);
		return NULL;
	}
	*registry = (struct endpoint_registry){
		.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
	list_init(&registry->offered);
	list_init(&registry->held);
	list_init(&registry->returned);
	if (waiter_init(&registry->waiter, error) == 0)
		return registry;
	free(registry);
	return NULL;
}

void registry_free(struct endpoint_registry *registry) {
	if (registry == NULL)
		return;
	LIST_EACH (node, &registry->returned)
		free(REGISTERED(node));
	waiter_free(&registry->waiter);
	free(registry);
}

int registry_fd(const struct endpoint_registry *registry) {
	return registry->waiter.fd;
}

static void announce_and_unlock(struct endpoint_registry *registry) {
	eventfd_t rings = 0;
	if (registry->shut || !list_empty(&registry->offered))
		eventfd_write(registry->waiter.fd, 1);
	else
		eventfd_read(registry->waiter.fd, &rings);
	pthread_cond_broadcast(&registry->changed);
	pthread_mutex_unlock(&registry->lock);
}

static uint64_t deadline_after(int64_t timeout) {
	return timeout < 0 ? NEVER : clock_now() + timeout;
}

// False once the deadline has passed.
static bool await_change(struct endpoint_registry *registry, uint64_t deadline) {
	const struct timespec until = clock_span(deadline);
	if (deadline == NEVER)
		return pthread_cond_wait(&registry->changed, &registry->lock) == 0;
	return pthread_cond_clockwait(
		       &registry->changed, &registry->lock, CLOCK_MONOTONIC, &until) == 0;
}

int registry_offer(
	struct endpoint_registry *registry, struct weir_endpoint *endpoint,
	struct weir_error *error) {
	if (registry == NULL)
		return weir_reject_option(
			endpoint->handle.info.stage, NULL, error,
			"%s needs a program that calls weir_job_start and opens its endpoints",
			endpoint->handle.op->name);
	pthread_mutex_lock(&registry->lock);
	list_append(&registry->offered, &endpoint->registry_node);
	announce_and_unlock(registry);
	return 0;
}

bool registry_withdraw(struct endpoint_registry *registry, struct weir_endpoint *endpoint) {
	if (registry == NULL)
		return false;
	pthread_mutex_lock(&registry->lock);
	bool claimed = endpoint->claimed;
	if (claimed)
		endpoint_release(endpoint);
	else
		list_remove(&endpoint->registry_node);
	announce_and_unlock(registry);
	return claimed;
}

static struct weir_endpoint *
find(struct list *list, const struct weir_stage *stage, uint32_t task) {
	LIST_EACH (node, list)
		if (REGISTERED(node)->handle.info.stage == stage &&
		    REGISTERED(node)->handle.info.index == task)
			return REGISTERED(node);
	return NULL;
}

static int try_claim(
	struct endpoint_registry *registry, const struct weir_stage *stage, uint32_t task,
	struct weir_endpoint **endpoint, struct weir_error *error) {
	if (find(&registry->held, stage, task) != NULL)
		return weir_fail(
			error, "stage %s, task %u: its endpoint is open already; close that first",
			stage->info.name, task);
	if (registry->shut)
		return WEIR_CLOSED;
	if ((*endpoint = find(&registry->offered, stage, task)) == NULL)
		return WEIR_AGAIN;
	(*endpoint)->holders++;
	(*endpoint)->claimed = true;
	list_remove(&(*endpoint)->registry_node);
	list_append(&registry->held, &(*endpoint)->registry_node);
	return 0;
}

int registry_claim(
	struct endpoint_registry *registry, const struct weir_stage *stage, uint32_t task,
	int64_t timeout, struct weir_endpoint **endpoint, struct weir_error *error) {
	uint64_t deadline = deadline_after(timeout);
	int result = 0;
	pthread_mutex_lock(&registry->lock);
	while ((result = try_claim(registry, stage, task, endpoint, error)) == WEIR_AGAIN &&
	       await_change(registry, deadline))
		;
	if (result == 0)
		announce_and_unlock(registry);
	else
		pthread_mutex_unlock(&registry->lock);
	return result;
}

static void take_back(struct endpoint_registry *registry, struct weir_endpoint *endpoint) {
	endpoint_leave(endpoint, false);
	endpoint->closed = true;
	endpoint->handle.saving = endpoint->nonblocking = false;
	list_remove(&endpoint->registry_node);
	list_append(&registry->returned, &endpoint->registry_node);
	endpoint_release(endpoint);
}

void weir_endpoint_close(struct weir_endpoint *endpoint) {
	if (endpoint == NULL || endpoint->handle.op->run != NULL)
		return;
	struct endpoint_registry *registry = endpoint->handle.info.stage->registry;
	pthread_mutex_lock(&registry->lock);
	if (find(&registry->held, endpoint->handle.info.stage, endpoint->handle.info.index) ==
	    endpoint)
		take_back(registry, endpoint);
	announce_and_unlock(registry);
}

void registry_shut(struct endpoint_registry *registry) {
	pthread_mutex_lock(&registry->lock);
	registry->shut = true;
	LIST_EACH (node, &registry->held)
		endpoint_shut(REGISTERED(node));
	announce_and_unlock(registry);
}

bool registry_has_open(struct endpoint_registry *registry) {
	pthread_mutex_lock(&registry->lock);
	bool any = !list_empty(&registry->held);
	pthread_mutex_unlock(&registry->lock);
	return any;
}

void registry_await_return(struct endpoint_registry *registry) {
	pthread_mutex_lock(&registry->lock);
	while (!list_empty(&registry->held))
		await_change(registry, NEVER);
	pthread_mutex_unlock(&registry->lock);
}

void registry_recall(struct endpoint_registry *registry) {
	pthread_mutex_lock(&registry->lock);
	LIST_EACH (node, &registry->held)
		take_back(registry, REGISTERED(node));
	announce_and_unlock(registry);
}

bool registry_await_shut(struct endpoint_registry *registry, int64_t timeout) {
	uint64_t deadline = deadline_after(timeout);
	pthread_mutex_lock(&registry->lock);
	while (!registry->shut && await_change(registry, deadline))
		;
	bool shut = registry->shut;
	pthread_mutex_unlock(&registry->lock);
	return shut;
}
