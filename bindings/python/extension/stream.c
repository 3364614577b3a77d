// weir.Stream: what a sender and a receiver have in common.
#include "binding.h"

static bool is_sender(const struct stream *self) {
	return Py_IS_TYPE(&self->ob_base, &sender_type);
}

PyObject *stream_wrap(struct node *node, struct weir_stream *handle) {
	struct weir_stream_info *info = weir_stream_info(handle);
	PyTypeObject *type = info->sending ? &sender_type : &receiver_type;
	struct stream *self = (struct stream *)type->tp_alloc(type, 0);
	if (self == NULL) {
		weir_stream_close(handle);
		return NULL;
	}
	info->data = self;
	self->handle = handle;
	self->node = (struct node *)Py_NewRef(node);
	pthread_mutex_init(&self->lock, NULL);
	LIST_INSERT_HEAD(&node->streams, self, entry);
	if ((self->name = PyBytes_FromStringAndSize(info->name, info->name_size)) == NULL ||
	    (self->peer = PyUnicode_FromString(info->peer)) == NULL)
		Py_CLEAR(self);
	return (PyObject *)self;
}

static void stream_dealloc(PyObject *object) {
	struct stream *self = (struct stream *)object;
	PyObject_GC_UnTrack(object);
	LIST_REMOVE(self, entry);
	if (!node_is_inherited(self->node))
		weir_stream_close(self->handle);
	PyObject_ClearWeakRefs(object);
	Py_XDECREF(self->name);
	Py_XDECREF(self->peer);
	Py_DECREF(self->node);
	Py_TYPE(object)->tp_free(object);
}

static int stream_traverse(PyObject *self, visitproc visit, void *arg) {
	Py_VISIT(((struct stream *)self)->node);
	return 0;
}

static PyObject *stream_repr(PyObject *object) {
	const struct stream *self = (struct stream *)object;
	return PyUnicode_FromFormat(
		"<%s %R %s %U%s>", Py_TYPE(object)->tp_name, self->name,
		is_sender(self) ? "to" : "from", self->peer, self->closed ? ", closed" : "");
}

void stream_end(struct stream *stream) {
	stream->ended = true;
	PySet_Discard(stream->node->held, &stream->ob_base);
}

// ---- Calls that may wait ----

// A result beside those of enum weir_io: the program has closed the stream.
#define STREAM_CLOSED (-101)

static bool lock_within(pthread_mutex_t *lock, int64_t *timeout) {
	if (pthread_mutex_trylock(lock) == 0)
		return true;
	const int64_t deadline = monotonic_now() + *timeout;
	const struct timespec time = {deadline / SECOND, deadline % SECOND};
	*timeout = 0;
	return pthread_mutex_clocklock(lock, CLOCK_MONOTONIC, &time) == 0;
}

static int attempt_locked(void *context, int64_t timeout) {
	const struct stream_call *call = context;
	if (!lock_within(&call->stream->lock, &timeout))
		return WEIR_IO_AGAIN;
	const int result = call->stream->closed && !call->after_close
		? STREAM_CLOSED
		: call->attempt(call->context, timeout);
	pthread_mutex_unlock(&call->stream->lock);
	return result;
}

int stream_call(struct stream_call call, int64_t timeout) {
	struct stream *self = call.stream;
	if (PyErr_CheckSignals() < 0 || node_check_process(self->node) < 0)
		return RAISED;
	const bool small = call.size <= SMALL_MESSAGE;
	int result = small ? attempt_locked(&call, 0) : WEIR_IO_AGAIN;
	// If a slice ends in the middle of a message, the library copies the rest. A nanosecond
	// more for each byte avoids that copy, and delays Ctrl-C about as much as the copy would.
	const int64_t slice = SLICE + (is_sender(self) ? Py_MIN(call.size, (size_t)SECOND) : 0);
	if (result == WEIR_IO_AGAIN && (timeout != 0 || !small))
		result = wait_in_slices(self->node, attempt_locked, &call, timeout, slice);
	if (result >= WEIR_IO_OK)
		return result;
	if (result == STREAM_CLOSED)
		return raise_closed("the stream has been closed");
	if (result <= WEIR_IO_CANCELLED && result >= WEIR_IO_CLOSED)
		stream_end(self);
	none_or_raise(result);
	return RAISED;
}

// ---- The end of the stream ----

void stream_cancel(struct stream *stream) {
	if (stream->handle != NULL && !node_is_inherited(stream->node))
		weir_stream_cancel(stream->handle);
	stream_end(stream);
}

// Calls that begin after this do not reach the library. One that is waiting leaves with its slice.
static void shut_out_calls(struct stream *self) {
	self->closed = true;
	if (pthread_mutex_trylock(&self->lock) == 0) {
		pthread_mutex_unlock(&self->lock);
		return;
	}
	PyThreadState *thread = PyEval_SaveThread();
	pthread_mutex_lock(&self->lock);
	pthread_mutex_unlock(&self->lock);
	PyEval_RestoreThread(thread);
}

// The handle stays, for wait(). Holding the GIL keeps the node from beginning its last drain
// between the check and the call.
static int finish(struct stream *self) {
	if (self->ended)
		return WEIR_IO_OK;
	if (self->node->closing) {
		stream_cancel(self);
		return raise_closed("the node was closed before the stream, which is not finished");
	}
	pthread_mutex_lock(&self->lock);
	const int result = weir_stream_finish(self->handle);
	pthread_mutex_unlock(&self->lock);
	return result;
}

static PyObject *stream_close(struct stream *self, PyObject *Py_UNUSED(unused)) {
	if (self->closed)
		Py_RETURN_NONE;
	if (node_is_inherited(self->node))
		return none_or_raise(
			is_sender(self) && !self->ended ? node_check_process(self->node)
							: WEIR_IO_OK);
	shut_out_calls(self);
	if (is_sender(self))
		return none_or_raise(finish(self));
	weir_stream_counters(self->handle, &self->last_counters, sizeof(self->last_counters));
	weir_stream_close(self->handle);
	self->handle = NULL;
	stream_end(self);
	Py_RETURN_NONE;
}

static PyObject *stream_cancel_method(struct stream *self, PyObject *Py_UNUSED(unused)) {
	stream_cancel(self);
	Py_RETURN_NONE;
}

static PyObject *stream_enter(PyObject *self, PyObject *Py_UNUSED(unused)) {
	return Py_NewRef(self);
}

static PyObject *stream_exit(struct stream *self, PyObject *args) {
	PyObject *type = NULL, *error = NULL, *traceback = NULL;
	if (!PyArg_ParseTuple(args, "OOO:__exit__", &type, &error, &traceback))
		return NULL;
	if (type != Py_None && !self->closed)
		stream_cancel(self);
	return stream_close(self, NULL);
}

static PyMethodDef methods[] = {
	METHOD("close", stream_close, METH_NOARGS,
               "close($self)\n--\n\n"
               "A sender finishes the stream, without waiting for its delivery. A receiver that\n"
               "has not reached the end cancels it."),
	METHOD("cancel", stream_cancel_method, METH_NOARGS,
               "cancel($self)\n--\n\nEnds the stream at once, at both ends."),
	METHOD("counters", counters_of_stream, METH_NOARGS,
               "counters($self)\n--\n\nThe stream's counters, as a dict."),
	METHOD("__enter__", stream_enter, METH_NOARGS, NULL),
	METHOD("__exit__", stream_exit, METH_VARARGS, NULL),
	{0},
};

static PyMemberDef members[] = {
	{"name", T_OBJECT_EX, offsetof(struct stream, name), READONLY, "The name, as bytes."},
	{"peer", T_OBJECT_EX, offsetof(struct stream, peer), READONLY,
         "The other end's address, as \"IP:port\"."},
	{0},
};

PyTypeObject stream_type = {
	.ob_base = TYPE_HEAD,
	.tp_name = "weir.Stream",
	.tp_doc = "One end of a one-way stream of messages: a Sender or a Receiver.",
	.tp_basicsize = sizeof(struct stream),
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
	.tp_weaklistoffset = offsetof(struct stream, weak_references),
	.tp_dealloc = stream_dealloc,
	.tp_traverse = stream_traverse,
	.tp_repr = stream_repr,
	.tp_methods = methods,
	.tp_members = members,
};
