// What becomes of a node that the program does not close: at garbage collection, at exit, and in
// the child of a fork.
#include "binding.h"

static LIST_HEAD(, node) nodes;
static unsigned generation;          // the number of forks that have led to this process
static unsigned long exiting_thread; // the one that has called close_all, or 0

static void after_fork(void) {
	generation++;
	exiting_thread = 0;
}

int lifetime_init(void) {
	if (pthread_atfork(NULL, NULL, after_fork) == 0)
		return 0;
	PyErr_NoMemory();
	return -1;
}

void lifetime_track(struct node *node) {
	node->generation = generation;
	LIST_INSERT_HEAD(&nodes, node, entry);
}

bool node_is_inherited(const struct node *node) {
	return node->generation != generation;
}

int node_check_process(const struct node *node) {
	if (!node_is_inherited(node))
		return WEIR_IO_OK;
	return raise_closed("the node belongs to the parent process: open a new one after a fork");
}

bool exit_is_under_way(void) {
	return exiting_thread != 0 && exiting_thread != PyThread_get_thread_ident();
}

int attempt_drain(void *node, int64_t timeout) {
	return weir_node_drain(((struct node *)node)->handle, timeout);
}

static bool is_running(const struct node *node) {
	return node->handle != NULL && !node->shut_down && !node_is_inherited(node);
}

void node_shut_down(struct node *node) {
	if (!is_running(node))
		return;
	node->closing = true;
	PyThreadState *thread = PyEval_SaveThread();
	weir_node_shutdown(node->handle);
	PyEval_RestoreThread(thread);
	node->shut_down = true;
	PySet_Clear(node->held);
}

// Nobody will read from this node again. Its senders must be told, because one of them may be
// draining too, and the two nodes would then wait for each other.
static void cancel_open_streams(struct node *node) {
	for (struct stream *stream = LIST_FIRST(&node->streams); stream != NULL;
	     stream = LIST_NEXT(stream, entry))
		if (!stream->closed && !stream->ended)
			weir_stream_cancel(stream->handle);
	for (struct weir_stream *new; weir_node_accept(node->handle, &new, 0) == WEIR_IO_OK;)
		weir_stream_close(new);
}

// Drains an abandoned node for one slice, and shuts it down if that was enough. Returns whether it
// is shut down. There is no caller to raise a loss to, so that goes to sys.unraisablehook.
static bool try_to_close(struct node *node) {
	if (!is_running(node))
		return true;
	node->closing = true;
	cancel_open_streams(node);
	const int result = attempt_without_gil(attempt_drain, node, SLICE);
	if (result == WEIR_IO_AGAIN)
		return false;
	if (result != WEIR_IO_OK && result != WEIR_IO_CLOSED) {
		none_or_raise(result);
		PyErr_WriteUnraisable(&node->ob_base);
	}
	node_shut_down(node);
	return true;
}

static PyObject *close_abandoned(PyObject *node, PyObject *Py_UNUSED(unused)) {
	while (!try_to_close((struct node *)node))
		if (PyErr_CheckSignals() < 0)
			return NULL;
	Py_RETURN_NONE;
}

// The thread that has dropped the node may be the one that has to read its streams.
static PyObject *close_in_background(PyObject *node) {
	static PyMethodDef method = {"close_abandoned", close_abandoned, METH_NOARGS, NULL};
	PyObject *threads = PyImport_ImportModule("_thread");
	if (threads == NULL)
		return NULL;
	PyObject *result = PyObject_CallMethod(
		threads, "start_new_thread", "N()", PyCFunction_New(&method, node));
	Py_DECREF(threads);
	return result;
}

void node_finalize(PyObject *object) {
	PyObject *type = NULL, *value = NULL, *traceback = NULL;
	PyErr_Fetch(&type, &value, &traceback);
	if (!try_to_close((struct node *)object)) {
		PyObject *result = exiting_thread == 0 ? close_in_background(object) : NULL;
		PyErr_Clear();
		if (result == NULL && (result = close_abandoned(object, NULL)) == NULL) {
			PyErr_WriteUnraisable(object);
			node_shut_down((struct node *)object);
		}
		Py_XDECREF(result);
	}
	PyErr_Restore(type, value, traceback);
}

void node_dealloc(PyObject *object) {
	struct node *node = (struct node *)object;
	if (PyObject_CallFinalizerFromDealloc(object) < 0)
		return;
	PyObject_GC_UnTrack(object);
	LIST_REMOVE(node, entry);
	PyObject_ClearWeakRefs(object);
	if (!node_is_inherited(node)) {
		PyThreadState *thread = PyEval_SaveThread();
		weir_node_close(node->handle);
		PyEval_RestoreThread(thread);
	}
	Py_XDECREF(node->held);
	Py_TYPE(object)->tp_free(object);
}

// A list with references, since `nodes` may change whenever the GIL is released.
static PyObject *running_nodes(void) {
	PyObject *list = PyList_New(0);
	for (struct node *node = LIST_FIRST(&nodes); node != NULL && list != NULL;
	     node = LIST_NEXT(node, entry))
		if (is_running(node) && PyList_Append(list, &node->ob_base) < 0)
			Py_CLEAR(list);
	return list;
}

// The nodes take turns, because one of them may be waiting for another.
PyObject *close_all(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
	exiting_thread = PyThread_get_thread_ident();
	PyObject *list = running_nodes();
	if (list == NULL)
		return NULL;
	bool interrupted = false;
	for (bool done = false; !done && !interrupted;) {
		done = true;
		for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++)
			done &= try_to_close((struct node *)PyList_GET_ITEM(list, i));
		interrupted = PyErr_CheckSignals() < 0;
	}
	for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++)
		node_shut_down((struct node *)PyList_GET_ITEM(list, i));
	Py_DECREF(list);
	return interrupted ? NULL : Py_NewRef(Py_None);
}
