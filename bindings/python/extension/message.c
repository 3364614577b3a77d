// weir.Message and weir.Event: read-only buffers over what weir_stream_keep has kept.
#include "binding.h"

#define SHOWN_BYTES 40

struct message {
	PyObject ob_base;
	struct node *node;
	struct weir_kept *kept;
	struct weir_message content;
};

PyObject *message_wrap(
	PyTypeObject *type, struct node *node, struct weir_message message,
	struct weir_kept *kept) {
	struct message *self = PyObject_New(struct message, type);
	if (self == NULL) {
		weir_kept_release(kept);
		return NULL;
	}
	self->node = (struct node *)Py_NewRef(node);
	self->kept = kept;
	self->content = message;
	return &self->ob_base;
}

static void message_dealloc(PyObject *object) {
	struct message *self = (struct message *)object;
	if (!node_is_inherited(self->node))
		weir_kept_release(self->kept);
	Py_DECREF(self->node);
	PyObject_Free(self);
}

static const struct weir_message *content_of(PyObject *self) {
	return &((struct message *)self)->content;
}

static int message_get_buffer(PyObject *self, Py_buffer *view, int flags) {
	const struct weir_message *content = content_of(self);
	return PyBuffer_FillInfo(view, self, (void *)content->data, content->size, true, flags);
}

static Py_ssize_t message_length(PyObject *self) {
	return content_of(self)->size;
}

static PyObject *message_subscript(PyObject *self, PyObject *index) {
	PyObject *view = PyMemoryView_FromObject(self);
	PyObject *part = view != NULL ? PyObject_GetItem(view, index) : NULL;
	Py_XDECREF(view);
	return part;
}

static PyObject *message_iterate(PyObject *self) {
	PyObject *view = PyMemoryView_FromObject(self);
	PyObject *iterator = view != NULL ? PyObject_GetIter(view) : NULL;
	Py_XDECREF(view);
	return iterator;
}

static PyObject *message_to_bytes(PyObject *self, PyObject *Py_UNUSED(unused)) {
	return PyBytes_FromObject(self);
}

static PyObject *message_compare(PyObject *self, PyObject *other, int operation) {
	const struct weir_message *content = content_of(self);
	Py_buffer view;
	if (operation != Py_EQ && operation != Py_NE)
		Py_RETURN_NOTIMPLEMENTED;
	if (PyObject_GetBuffer(other, &view, PyBUF_SIMPLE) < 0) {
		PyErr_Clear();
		Py_RETURN_NOTIMPLEMENTED;
	}
	const bool equal = (size_t)view.len == content->size &&
		(view.len == 0 || memcmp(view.buf, content->data, view.len) == 0);
	PyBuffer_Release(&view);
	return PyBool_FromLong(equal == (operation == Py_EQ));
}

static PyObject *message_repr(PyObject *self) {
	const struct weir_message *content = content_of(self);
	PyObject *start =
		PyBytes_FromStringAndSize(content->data, Py_MIN(content->size, SHOWN_BYTES));
	if (start == NULL)
		return NULL;
	PyObject *text = PyUnicode_FromFormat(
		"<%s of %zu bytes: %R%s>", Py_TYPE(self)->tp_name, content->size, start,
		content->size > SHOWN_BYTES ? "..." : "");
	Py_DECREF(start);
	return text;
}

static PyMethodDef methods[] = {
	METHOD("tobytes", message_to_bytes, METH_NOARGS, "tobytes($self)\n--\n\nA copy, as bytes."),
	{0},
};

PyTypeObject message_type = {
	.ob_base = TYPE_HEAD,
	.tp_name = "weir.Message",
	.tp_doc = "A received message: a read-only buffer that outlives its stream and its node.",
	.tp_basicsize = sizeof(struct message),
	.tp_dealloc = message_dealloc,
	.tp_repr = message_repr,
	.tp_iter = message_iterate,
	.tp_methods = methods,
	.tp_richcompare = message_compare,
	.tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = message_get_buffer},
	.tp_as_mapping =
		&(PyMappingMethods){.mp_length = message_length, .mp_subscript = message_subscript},
};

static PyMemberDef event_members[] = {
	{"overtook", T_ULONGLONG, offsetof(struct message, content.overtook), READONLY,
         "This many of the messages that follow the event were sent before it."},
	{0},
};

PyTypeObject event_type = {
	.ob_base = TYPE_HEAD,
	.tp_name = "weir.Event",
	.tp_doc = "What Sender.send_event() has sent.",
	.tp_base = &message_type,
	.tp_members = event_members,
};
