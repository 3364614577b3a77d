// weir.Sender.
#include "binding.h"

struct sending {
	struct weir_stream *stream;
	Py_buffer view;
};

// Copies the elements in C order, and returns the end of the copy. PyBuffer_ToContiguous would need
// the GIL.
static char *gather(char *to, const char *from, const Py_buffer *view, int axis) {
	if (axis == view->ndim)
		return mempcpy(to, from, view->itemsize);
	if (axis == view->ndim - 1 && view->strides[axis] == view->itemsize)
		return mempcpy(to, from, view->shape[axis] * view->itemsize);
	for (Py_ssize_t i = 0; i < view->shape[axis]; i++)
		to = gather(to, from + i * view->strides[axis], view, axis + 1);
	return to;
}

static int attempt_send(void *context, int64_t timeout) {
	const struct sending *sending = context;
	return weir_stream_send(sending->stream, sending->view.buf, sending->view.len, timeout);
}

static int attempt_send_strided(void *context, int64_t timeout) {
	const struct sending *sending = context;
	void *room = NULL;
	const int result = weir_stream_reserve(sending->stream, sending->view.len, &room, timeout);
	if (result != WEIR_IO_OK)
		return result;
	gather(room, sending->view.buf, &sending->view, 0);
	return weir_stream_commit(sending->stream, sending->view.len);
}

static int attempt_send_event(void *context, int64_t timeout) {
	const struct sending *sending = context;
	return weir_stream_send_event(
		sending->stream, sending->view.buf, sending->view.len, timeout);
}

static int attempt_send_event_strided(void *context, int64_t timeout) {
	const struct sending *sending = context;
	char bytes[WEIR_STREAM_EVENT_MAX] = {0};
	// The library refuses a longer event without reading it.
	if (sending->view.len <= WEIR_STREAM_EVENT_MAX)
		gather(bytes, sending->view.buf, &sending->view, 0);
	return weir_stream_send_event(sending->stream, bytes, sending->view.len, timeout);
}

static PyObject *send_buffer(
	struct stream *self, PyObject *args, PyObject *keywords, const char *format,
	attempt_function *contiguous, attempt_function *strided) {
	static char *names[] = {"data", "timeout", NULL};
	PyObject *data = NULL;
	int64_t timeout = WEIR_FOREVER;
	// Parsing would take a large share of a small message's time.
	if (keywords == NULL && PyTuple_GET_SIZE(args) == 1)
		data = PyTuple_GET_ITEM(args, 0);
	else if (!PyArg_ParseTupleAndKeywords(
			 args, keywords, format, names, &data, convert_timeout, &timeout))
		return NULL;
	struct sending sending = {.stream = self->handle};
	if (PyObject_GetBuffer(data, &sending.view, PyBUF_STRIDES) < 0)
		return NULL;
	const struct stream_call call = {
		.stream = self,
		.attempt = PyBuffer_IsContiguous(&sending.view, 'C') ? contiguous : strided,
		.context = &sending,
		.size = sending.view.len};
	const int result = stream_call(call, timeout);
	PyBuffer_Release(&sending.view);
	return none_or_raise(result);
}

static PyObject *sender_send(struct stream *self, PyObject *args, PyObject *keywords) {
	return send_buffer(self, args, keywords, "O|O&:send", attempt_send, attempt_send_strided);
}

static PyObject *sender_send_event(struct stream *self, PyObject *args, PyObject *keywords) {
	return send_buffer(
		self, args, keywords, "O|O&:send_event", attempt_send_event,
		attempt_send_event_strided);
}

static int attempt_flush(void *stream, int64_t Py_UNUSED(timeout)) {
	return weir_stream_flush(stream);
}

static PyObject *sender_flush(struct stream *self, PyObject *Py_UNUSED(unused)) {
	const struct stream_call call = {
		.stream = self, .attempt = attempt_flush, .context = self->handle};
	return none_or_raise(stream_call(call, WEIR_FOREVER));
}

static int attempt_wait_delivered(void *stream, int64_t timeout) {
	return weir_stream_wait(stream, WEIR_UNTIL_DELIVERED, timeout);
}

static int attempt_wait_read(void *stream, int64_t timeout) {
	return weir_stream_wait(stream, WEIR_UNTIL_READ, timeout);
}

static PyObject *sender_wait(struct stream *self, PyObject *args, PyObject *keywords) {
	static char *names[] = {"until", "timeout", NULL};
	const char *until = "delivered";
	int64_t timeout = WEIR_FOREVER;
	if (!PyArg_ParseTupleAndKeywords(
		    args, keywords, "|sO&:wait", names, &until, convert_timeout, &timeout))
		return NULL;
	const bool read = strcmp(until, "read") == 0;
	if (!read && strcmp(until, "delivered") != 0)
		return PyErr_Format(
			PyExc_ValueError, "until is \"delivered\" or \"read\", not \"%s\"", until);
	const struct stream_call call = {
		.stream = self,
		.attempt = read ? attempt_wait_read : attempt_wait_delivered,
		.context = self->handle,
		.after_close = true};
	return none_or_raise(stream_call(call, timeout));
}

static PyMethodDef methods[] = {
	METHOD("send", sender_send, WITH_KEYWORDS,
               "send($self, data, timeout=None)\n--\n\n"
               "Sends a buffer as one message. After TimeoutError, none of it has been sent."),
	METHOD("send_event", sender_send_event, WITH_KEYWORDS,
               "send_event($self, data, timeout=None)\n--\n\n"
               "Sends up to 128 bytes that need no credit and overtake unread messages."),
	METHOD("flush", sender_flush, METH_NOARGS,
               "flush($self)\n--\n\nSends a partly filled packet now."),
	METHOD("wait", sender_wait, WITH_KEYWORDS,
               "wait($self, until='delivered', timeout=None)\n--\n\n"
               "After close(), waits until the peer's node has all of the stream, or with 'read'\n"
               "until its program has received all of it and closed it."),
	{0},
};

PyTypeObject sender_type = {
	.ob_base = TYPE_HEAD,
	.tp_name = "weir.Sender",
	.tp_doc = "The sending end of a stream, from Node.open().",
	.tp_base = &stream_type,
	.tp_methods = methods,
};
