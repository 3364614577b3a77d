// weir.Node.
#include "binding.h"

#include <poll.h>

static int open_handle(struct node *self, const char *address, PyObject *texts) {
	const char **settings = PyMem_Calloc(PyList_GET_SIZE(texts) + 1, sizeof(*settings));
	if (settings == NULL) {
		PyErr_NoMemory();
		return RAISED;
	}
	for (Py_ssize_t i = 0; i < PyList_GET_SIZE(texts); i++)
		settings[i] = PyBytes_AS_STRING(PyList_GET_ITEM(texts, i));
	struct weir_node *handle = NULL;
	PyThreadState *thread = PyEval_SaveThread();
	const int result = weir_node_open(address, settings, &handle);
	PyEval_RestoreThread(thread);
	self->handle = handle;
	PyMem_Free(settings);
	return result;
}

static PyObject *node_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
	static char *names[] = {"address", "key_file", "settings", NULL};
	const char *address = NULL;
	PyObject *key_file = Py_None, *settings = Py_None;
	if (!PyArg_ParseTupleAndKeywords(
		    args, keywords, "s|OO:Node", names, &address, &key_file, &settings))
		return NULL;
	struct node *self = (struct node *)type->tp_alloc(type, 0);
	if (self == NULL)
		return NULL;
	lifetime_track(self);
	self->held = PySet_New(NULL);
	PyObject *texts = self->held != NULL ? settings_as_texts(key_file, settings) : NULL;
	const int result = texts != NULL ? open_handle(self, address, texts) : RAISED;
	Py_XDECREF(texts);
	if (result == WEIR_IO_OK)
		return &self->ob_base;
	none_or_raise(result);
	Py_DECREF(self);
	return NULL;
}

// The set breaks the cycle between a node and the streams that it holds, so there is no tp_clear.
static int node_traverse(PyObject *self, visitproc visit, void *arg) {
	Py_VISIT(((struct node *)self)->held);
	return 0;
}

static PyObject *node_address(PyObject *self, void *Py_UNUSED(closure)) {
	return PyUnicode_FromString(weir_node_address(((struct node *)self)->handle));
}

static PyObject *node_repr(PyObject *object) {
	const struct node *self = (struct node *)object;
	return PyUnicode_FromFormat(
		"<weir.Node %s%s>", weir_node_address(self->handle),
		self->shut_down ? ", closed" : "");
}

static PyObject *node_open(struct node *self, PyObject *args, PyObject *keywords) {
	static char *names[] = {"peer", "name", NULL};
	const char *peer = NULL;
	Py_buffer name = {.buf = ""};
	if (node_check_process(self) < 0 ||
	    !PyArg_ParseTupleAndKeywords(args, keywords, "s|s*:open", names, &peer, &name))
		return NULL;
	struct weir_stream *stream = NULL;
	PyThreadState *thread = PyEval_SaveThread();
	const int result = weir_stream_open(self->handle, peer, name.buf, name.len, &stream);
	PyEval_RestoreThread(thread);
	PyBuffer_Release(&name);
	return result == WEIR_IO_OK ? stream_wrap(self, stream) : none_or_raise(result);
}

struct arrival {
	struct weir_node *node;
	struct weir_stream *stream;
};

static int attempt_accept(void *context, int64_t timeout) {
	struct arrival *arrival = context;
	return weir_node_accept(arrival->node, &arrival->stream, timeout);
}

static PyObject *node_accept(struct node *self, PyObject *args, PyObject *keywords) {
	int64_t timeout = 0;
	if (!parse_timeout(args, keywords, "|O&:accept", &timeout))
		return NULL;
	struct arrival arrival = {self->handle, NULL};
	const int result = wait_in_slices(self, attempt_accept, &arrival, timeout, SLICE);
	return result == WEIR_IO_OK ? stream_wrap(self, arrival.stream) : none_or_raise(result);
}

static int descriptor(struct node *self) {
	return node_check_process(self) < 0 ? RAISED : weir_node_fd(self->handle);
}

static PyObject *node_fileno(struct node *self, PyObject *Py_UNUSED(unused)) {
	const int fd = descriptor(self);
	return fd >= 0 ? PyLong_FromLong(fd) : none_or_raise(fd);
}

static int attempt_poll(void *fd, int64_t timeout) {
	const struct timespec span = {timeout / SECOND, timeout % SECOND};
	return ppoll(&(struct pollfd){*(int *)fd, POLLIN, 0}, 1, &span, NULL) > 0 ? WEIR_IO_OK
										  : WEIR_IO_AGAIN;
}

// An event loop expects a new stream to come back, whether or not it has kept a reference.
static PyObject *object_for_next(struct node *self, struct weir_stream *handle) {
	PyObject *stream = weir_stream_info(handle)->data;
	if (stream != NULL)
		return Py_NewRef(stream);
	stream = stream_wrap(self, handle);
	if (stream != NULL && PySet_Add(self->held, stream) < 0)
		Py_CLEAR(stream);
	return stream;
}

// weir_node_next is called with the GIL, or another thread could free the stream that it gives. So
// the waiting is done on the descriptor.
static PyObject *node_next(struct node *self, PyObject *args, PyObject *keywords) {
	int64_t timeout = 0;
	if (!parse_timeout(args, keywords, "|O&:next", &timeout) || node_check_process(self) < 0)
		return NULL;
	const int64_t deadline = monotonic_now() + timeout;
	for (;;) {
		struct weir_stream *stream = NULL;
		int result = weir_node_next(self->handle, &stream, 0);
		if (result == WEIR_IO_OK)
			return object_for_next(self, stream);
		if (timeout != WEIR_FOREVER) {
			const int64_t left = deadline - monotonic_now();
			timeout = Py_MAX(left, 0);
		}
		if (result != WEIR_IO_AGAIN || timeout == 0)
			return none_or_raise(result);
		int fd = descriptor(self);
		result = fd < 0 ? fd : wait_in_slices(self, attempt_poll, &fd, timeout, SLICE);
		if (result < WEIR_IO_AGAIN)
			return none_or_raise(result);
	}
}

static PyObject *node_drain(struct node *self, PyObject *args, PyObject *keywords) {
	int64_t timeout = 0;
	if (!parse_timeout(args, keywords, "|O&:drain", &timeout))
		return NULL;
	return none_or_raise(wait_in_slices(self, attempt_drain, self, timeout, SLICE));
}

static PyObject *drain_and_shut_down(struct node *self, int64_t timeout) {
	if (self->shut_down || node_is_inherited(self))
		Py_RETURN_NONE;
	self->closing = true;
	const int result = wait_in_slices(self, attempt_drain, self, timeout, SLICE);
	// WEIR_IO_CLOSED means that another thread has closed the node, and has had the result.
	PyObject *outcome = none_or_raise(result == WEIR_IO_CLOSED ? WEIR_IO_OK : result);
	node_shut_down(self);
	return outcome;
}

static PyObject *node_close(struct node *self, PyObject *args, PyObject *keywords) {
	int64_t timeout = 0;
	if (!parse_timeout(args, keywords, "|O&:close", &timeout))
		return NULL;
	return drain_and_shut_down(self, timeout);
}

static PyObject *node_enter(PyObject *self, PyObject *Py_UNUSED(unused)) {
	return Py_NewRef(self);
}

// A program that reports success with sys.exit() counts on its finished streams being delivered.
static bool is_success(PyObject *error) {
	if (!PyObject_TypeCheck(error, (PyTypeObject *)PyExc_SystemExit))
		return false;
	PyObject *code = ((PySystemExitObject *)error)->code;
	return code == NULL || code == Py_None || (PyLong_Check(code) && PyObject_Not(code) == 1);
}

static PyObject *node_exit(struct node *self, PyObject *args) {
	PyObject *type = NULL, *error = NULL, *traceback = NULL;
	if (!PyArg_ParseTuple(args, "OOO:__exit__", &type, &error, &traceback))
		return NULL;
	if (type == Py_None || is_success(error))
		return drain_and_shut_down(self, WEIR_FOREVER);
	node_shut_down(self);
	Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
	METHOD("open", node_open, WITH_KEYWORDS,
               "open($self, peer, name=b'')\n--\n\n"
               "Opens a stream to the node at `peer`, without waiting for it."),
	METHOD("accept", node_accept, WITH_KEYWORDS,
               "accept($self, timeout=None)\n--\n\n"
               "Returns the next stream that a peer has opened to this node."),
	METHOD("next", node_next, WITH_KEYWORDS,
               "next($self, timeout=None)\n--\n\n"
               "Returns a new stream, or one on which a call has timed out and may now succeed."),
	METHOD("fileno", node_fileno, METH_NOARGS,
               "fileno($self)\n--\n\n"
               "A descriptor. When it is readable, call next(0) until that times out."),
	METHOD("drain", node_drain, WITH_KEYWORDS,
               "drain($self, timeout=None)\n--\n\n"
               "Waits until the peers have acknowledged every finished stream."),
	METHOD("close", node_close, WITH_KEYWORDS,
               "close($self, timeout=None)\n--\n\n"
               "Drains the node. Then releases its address, even if draining has failed."),
	METHOD("counters", counters_of_node, METH_NOARGS,
               "counters($self)\n--\n\nThe node's counters, as a dict."),
	METHOD("peers", counters_of_peers, METH_NOARGS,
               "peers($self)\n--\n\nA dict of counters for each peer."),
	METHOD("__enter__", node_enter, METH_NOARGS, NULL),
	METHOD("__exit__", node_exit, METH_VARARGS, NULL),
	{0},
};

static PyGetSetDef properties[] = {
	{"address", node_address, NULL, "The node's address, as \"IP:port\".", NULL},
	{0},
};

PyTypeObject node_type = {
	.ob_base = TYPE_HEAD,
	.tp_name = "weir.Node",
	.tp_doc = "Node(address, key_file=None, settings=None)\n--\n\n"
		  "Opens and accepts streams at \"IP:port\". With port 0 the system chooses one.",
	.tp_basicsize = sizeof(struct node),
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
	.tp_weaklistoffset = offsetof(struct node, weak_references),
	.tp_new = node_new,
	.tp_finalize = node_finalize,
	.tp_dealloc = node_dealloc,
	.tp_traverse = node_traverse,
	.tp_repr = node_repr,
	.tp_methods = methods,
	.tp_getset = properties,
};
