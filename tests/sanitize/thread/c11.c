// librdkafka uses C11's threads, which ThreadSanitizer does not intercept and crashes on. These
// take their place, on the POSIX calls and types that glibc's are made of.
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#pragma GCC visibility push(default)
#include <threads.h>
#pragma GCC visibility pop

struct start {
	thrd_start_t function;
	void *argument;
};

static int outcome(int code) {
	return code == 0 ? thrd_success : code == ETIMEDOUT ? thrd_timedout : thrd_error;
}

static void *begin(void *argument) {
	const struct start start = *(struct start *)argument;
	free(argument);
	return (void *)(intptr_t)start.function(start.argument);
}

int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
	struct start *start = malloc(sizeof(*start));
	if (start == NULL)
		return thrd_nomem;
	*start = (struct start){function, argument};
	return outcome(pthread_create(thread, NULL, begin, start));
}

int thrd_join(thrd_t thread, int *result) {
	void *returned = NULL;
	const int code = pthread_join(thread, &returned);
	if (result != NULL)
		*result = (int)(intptr_t)returned;
	return outcome(code);
}

void call_once(once_flag *flag, void (*function)(void)) {
	pthread_once((pthread_once_t *)flag, function);
}

int mtx_lock(mtx_t *mutex) {
	return outcome(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

int mtx_unlock(mtx_t *mutex) {
	return outcome(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

int cnd_wait(cnd_t *condition, mtx_t *mutex) {
	return outcome(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline) {
	return outcome(pthread_cond_timedwait(
		(pthread_cond_t *)condition, (pthread_mutex_t *)mutex, deadline));
}
