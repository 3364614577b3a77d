// Timeouts, and waits that Ctrl-C interrupts.
#include "binding.h"

// About 30 years. A longer timeout has no limit, which keeps deadlines from overflowing.
#define TIMEOUT_MAX_SECONDS 1e9

int64_t monotonic_now(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

int convert_timeout(PyObject *seconds, void *timeout) {
	const double value = seconds == Py_None ? INFINITY : PyFloat_AsDouble(seconds);
	if (value >= 0) {
		*(int64_t *)timeout =
			value > TIMEOUT_MAX_SECONDS ? WEIR_FOREVER : (int64_t)(value * SECOND);
		return 1;
	}
	if (!PyErr_Occurred())
		PyErr_Format(PyExc_ValueError, "a timeout is None or at least 0, not %R", seconds);
	return 0;
}

bool parse_timeout(PyObject *args, PyObject *keywords, const char *format, int64_t *timeout) {
	static char *names[] = {"timeout", NULL};
	*timeout = WEIR_FOREVER;
	return PyArg_ParseTupleAndKeywords(args, keywords, format, names, convert_timeout, timeout);
}

int attempt_without_gil(attempt_function *attempt, void *context, int64_t timeout) {
	PyThreadState *thread = PyEval_SaveThread();
	const int result = attempt(context, timeout);
	PyEval_RestoreThread(thread);
	return result;
}

int wait_in_slices(
	struct node *node, attempt_function *attempt, void *context, int64_t timeout,
	int64_t slice) {
	const int64_t deadline = timeout == WEIR_FOREVER ? INT64_MAX : monotonic_now() + timeout;
	for (int64_t left = timeout == WEIR_FOREVER ? INT64_MAX : timeout;;) {
		// A signal handler may fork.
		if (PyErr_CheckSignals() < 0 || node_check_process(node) < 0)
			return RAISED;
		const int result = attempt_without_gil(attempt, context, Py_MIN(left, slice));
		if (result != WEIR_IO_AGAIN || (left = deadline - monotonic_now()) <= 0)
			return result;
	}
}
