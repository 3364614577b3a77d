#include "drivers/os/threads.h"

#include "drivers/os/sysfs.h"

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

uint64_t thread_preempted(pid_t thread) {
	// The first field is the time that the thread ran, and the second the time that it waited.
	const struct sysfs_text line = sysfs_line("/proc/self/task/%d/schedstat", thread);
	return strtoull(line.text + strcspn(line.text, " "), NULL, 10);
}
