#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <weir.h>

// A worker's pinned thread. weir creates it and only registers it with EAL, in place of using EAL's
// lcore threads. It therefore works whoever started EAL and however many jobs run, and a thread
// that never returns can be detached.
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
// Does nothing to a zeroed struct.
void pinned_stop(struct pinned_thread *thread);
// Gives up waiting for the thread, which may still use the struct: never free that afterwards.
void pinned_detach(struct pinned_thread *thread);
