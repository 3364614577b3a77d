#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <weir.h>

// A worker's pinned thread. It is weir's own, and only registered with EAL, so it is the same
// whoever started EAL and for however many jobs, and one that never returns can be left behind.
struct pinned_thread {
	pthread_t id;
	sem_t launched;
	sem_t returned;
	int (*function)(void *); // NULL ends the thread
	void *argument;
	int result;
	bool alive;
	bool busy;
};

int pinned_start(struct pinned_thread *thread, int cpu, struct weir_error *error);
void pinned_launch(struct pinned_thread *thread, int (*function)(void *), void *argument);
// Waits for the function, if one was launched, and gives its result.
int pinned_join(struct pinned_thread *thread);
// A zeroed one may be stopped.
void pinned_stop(struct pinned_thread *thread);
// Never waits for it again. The struct must then stay for good.
void pinned_detach(struct pinned_thread *thread);
