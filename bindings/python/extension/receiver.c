// weir.Receiver.
#include "binding.h"

struct receiving {
	struct weir_stream *stream;
	struct weir_message message;
	struct weir_kept *kept;
};

static int attempt_receive(void *context, int64_t timeout) {
	struct receiving *call = context;
	const int result = weir_stream_receive(call->stream, &call->message, timeout);
	if (result != WEIR_IO_OK && result != WEIR_IO_EVENT)
		return result;
	const int keeping = weir_stream_keep(call->stream, &call->message, &call->kept);
	if (keeping == WEIR_IO_OK)
		return result;
	// The stream must not go on with a message missing.
	weir_stream_cancel(call->stream);
	return keeping;
}

// At the end of the stream, returns NULL with no exception.
static PyObject *receive(struct stream *self, int64_t timeout) {
	struct receiving receiving = {.stream = self->handle};
	const struct stream_call call = {
		.stream = self,
		.attempt = attempt_receive,
		.context = &receiving,
		.size = self->last_size};
	const int result = stream_call(call, timeout);
	if (result == WEIR_IO_END)
		stream_end(self);
	if (result == WEIR_IO_END || result == RAISED)
		return NULL;
	self->last_size = receiving.message.size;
	PyObject *message = message_wrap(
		result == WEIR_IO_EVENT ? &event_type : &message_type, self->node,
		receiving.message, receiving.kept);
	if (message == NULL)
		stream_cancel(self);
	return message;
}

static PyObject *receiver_next(PyObject *self) {
	return receive((struct stream *)self, WEIR_FOREVER);
}

static PyObject *receiver_receive(struct stream *self, PyObject *args, PyObject *keywords) {
	int64_t timeout = 0;
	if (!parse_timeout(args, keywords, "|O&:receive", &timeout))
		return NULL;
	PyObject *message = receive(self, timeout);
	return message != NULL || PyErr_Occurred() ? message : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
	METHOD("receive", receiver_receive, WITH_KEYWORDS,
               "receive($self, timeout=None)\n--\n\n"
               "Returns the next message or event, or None at the end of a finished stream."),
	{0},
};

PyTypeObject receiver_type = {
	.ob_base = TYPE_HEAD,
	.tp_name = "weir.Receiver",
	.tp_doc = "The receiving end of a stream, from Node.accept(). It iterates over messages.",
	.tp_base = &stream_type,
	.tp_iter = PyObject_SelfIter,
	.tp_iternext = receiver_next,
	.tp_methods = methods,
};
