#include "drivers/os/threads.h"

#include "dataplane/base/units.h"
#include "drivers/os/sysfs.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

int thread_start(
	pthread_t *thread, const char *name, void *(*function)(void *), void *argument,
	struct weir_error *error) {
	int code = pthread_create(thread, NULL, function, argument);
	if (code != 0)
		return weir_fail(error, "cannot start a thread: %s", strerror(code));
	pthread_setname_np(*thread, name);
	return 0;
}

int thread_start_without_signals(
	pthread_t *thread, const char *name, void *(*function)(void *), void *argument,
	struct weir_error *error) {
	static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
	sigset_t blocked, before;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGPROF);
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	int result = thread_start(thread, name, function, argument, error);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

uint64_t thread_preempted(pid_t thread) {
	// The first field is the time that the thread ran, and the second the time that it waited.
	const struct sysfs_text line = sysfs_line("/proc/self/task/%d/schedstat", thread);
	return strtoull(line.text + strcspn(line.text, " "), NULL, 10);
}
