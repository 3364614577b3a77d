// weir's threads.
#pragma once

#include <pthread.h>
#include <weir.h>

// Starts an unpinned thread under a name of at most 15 bytes, which `top -H` shows.
int thread_start(
	pthread_t *thread, const char *name, void *(*function)(void *), void *argument,
	struct weir_error *error);
// The same inside a program. The thread and its descendants block signals, which leaves those to
// the program's own threads and turns SIGPIPE into EPIPE.
int thread_start_without_signals(
	pthread_t *thread, const char *name, void *(*function)(void *), void *argument,
	struct weir_error *error);

// The nanoseconds for which a thread of this process was runnable but waited for a CPU; 0 if
// unknown.
uint64_t thread_preempted(pid_t thread);
