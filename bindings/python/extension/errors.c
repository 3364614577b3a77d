// The exception for each error of enum weir_io.
#include "binding.h"

static PyObject *peer_lost, *cancelled, *refused, *closed;

// `second_base` may be NULL.
static PyObject *
add(PyObject *module, const char *name, PyObject *base, PyObject *second_base, const char *doc) {
	PyObject *bases = PyTuple_Pack(second_base != NULL ? 2 : 1, base, second_base);
	PyObject *type = bases != NULL ? PyErr_NewExceptionWithDoc(name, doc, bases, NULL) : NULL;
	Py_XDECREF(bases);
	if (type != NULL && PyModule_AddType(module, (PyTypeObject *)type) < 0)
		Py_CLEAR(type);
	return type;
}

int errors_add(PyObject *module) {
	const struct {
		PyObject **type;
		const char *name;
		PyObject *second_base;
		const char *doc;
	} kinds[] = {
		{&peer_lost, "weir.PeerLost", PyExc_ConnectionError,
	         "The peer has died, restarted or closed, or cannot be reached."},
		{&cancelled, "weir.Cancelled", NULL, "One of the stream's ends has cancelled it."},
		{&refused, "weir.Refused", NULL,
	         "A limit has been reached, or the two nodes do not suit each other."},
		{&closed, "weir.Closed", NULL, "This program has closed the stream or its node."},
	};
	PyObject *base =
		add(module, "weir.Error", PyExc_OSError, NULL, "A stream or a node has failed.");
	if (base == NULL)
		return -1;
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		*kinds[i].type =
			add(module, kinds[i].name, base, kinds[i].second_base, kinds[i].doc);
		if (*kinds[i].type == NULL)
			return -1;
	}
	return 0;
}

static PyObject *type_of(int result) {
	switch (result) {
	case WEIR_IO_CANCELLED:
		return cancelled;
	case WEIR_IO_PEER_LOST:
		return peer_lost;
	case WEIR_IO_REFUSED:
		return refused;
	case WEIR_IO_CLOSED:
		return closed;
	case WEIR_IO_INVALID:
		return PyExc_ValueError;
	default:
		return PyExc_OSError;
	}
}

PyObject *none_or_raise(int result) {
	if (result >= WEIR_IO_OK)
		Py_RETURN_NONE;
	if (result == RAISED)
		return NULL;
	if (result == WEIR_IO_AGAIN)
		return PyErr_Format(PyExc_TimeoutError, "timed out");
	// This ends a daemon thread quietly. Printing its traceback during the exit could abort.
	if (exit_is_under_way())
		return PyErr_Format(PyExc_SystemExit, "%s", weir_io_error());
	return PyErr_Format(type_of(result), "%s", weir_io_error());
}

int raise_closed(const char *text) {
	PyErr_SetString(exit_is_under_way() ? PyExc_SystemExit : closed, text);
	return RAISED;
}
