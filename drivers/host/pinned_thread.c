#include "drivers/host/pinned_thread.h"

#include <rte_lcore.h>
#include <string.h>

static void await(sem_t *semaphore) {
	while (sem_wait(semaphore) != 0) // interrupted by a signal
		;
}

static void *serve(void *argument) {
	struct pinned_thread *thread = argument;
	// If EAL has no lcore to spare, the thread works without the mempools' caches.
	const bool registered = rte_thread_register() == 0;
	for (await(&thread->launched); thread->function != NULL; await(&thread->launched)) {
		thread->result = thread->function(thread->argument);
		sem_post(&thread->returned);
	}
	if (registered)
		rte_thread_unregister();
	return NULL;
}

int pinned_start(struct pinned_thread *thread, int cpu, struct weir_error *error) {
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sem_init(&thread->launched, 0, 0);
	sem_init(&thread->returned, 0, 0);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	int code = pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	if (code == 0)
		code = pthread_create(&thread->id, &attributes, serve, thread);
	pthread_attr_destroy(&attributes);
	thread->alive = code == 0;
	return code == 0
		? 0
		: weir_fail(error, "cannot start a worker on CPU %d: %s", cpu, strerror(code));
}

void pinned_launch(struct pinned_thread *thread, int (*function)(void *), void *argument) {
	thread->function = function;
	thread->argument = argument;
	thread->busy = true;
	sem_post(&thread->launched);
}

int pinned_join(struct pinned_thread *thread) {
	if (!thread->busy)
		return 0;
	await(&thread->returned);
	thread->busy = false;
	return thread->result;
}

void pinned_stop(struct pinned_thread *thread) {
	if (!thread->alive)
		return;
	pinned_join(thread);
	pinned_launch(thread, NULL, NULL);
	pthread_join(thread->id, NULL);
	thread->alive = thread->busy = false;
}

void pinned_detach(struct pinned_thread *thread) {
	if (thread->alive)
		pthread_detach(thread->id);
	thread->alive = thread->busy = false;
}
