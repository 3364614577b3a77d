// Turns a dictionary of settings into the texts that weir_node_open takes.
#include "binding.h"

static PyObject *value_as_text(PyObject *name, PyObject *value) {
	if (PyBool_Check(value))
		return PyUnicode_FromString(value == Py_True ? "true" : "false");
	if (PyIndex_Check(value))
		return PyNumber_ToBase(value, 10);
	PyObject *text = NULL;
	if (!PyUnicode_FSDecoder(value, &text) && PyErr_ExceptionMatches(PyExc_TypeError))
		PyErr_Format(
			PyExc_TypeError, "the setting %U takes a bool, an int or a str, not %s",
			name, Py_TYPE(value)->tp_name);
	return text;
}

static int append(PyObject *texts, PyObject *name, PyObject *value) {
	if (!PyUnicode_Check(name) || PyUnicode_FindChar(name, '=', 0, PY_SSIZE_T_MAX, 1) != -1) {
		PyErr_Format(PyExc_ValueError, "%R is not the name of a setting", name);
		return -1;
	}
	PyObject *value_text = value_as_text(name, value);
	PyObject *text =
		value_text != NULL ? PyUnicode_FromFormat("%U=%U", name, value_text) : NULL;
	PyObject *bytes = NULL;
	const int result = text != NULL && PyUnicode_FSConverter(text, &bytes)
		? PyList_Append(texts, bytes)
		: -1;
	Py_XDECREF(value_text);
	Py_XDECREF(text);
	Py_XDECREF(bytes);
	return result;
}

// A new dictionary, in which `key_file` is one more setting.
static PyObject *merge(PyObject *key_file, PyObject *settings) {
	if (settings != Py_None && !PyObject_HasAttrString(settings, "keys"))
		return PyErr_Format(
			PyExc_TypeError, "settings is a dict, not %s", Py_TYPE(settings)->tp_name);
	PyObject *all = PyDict_New();
	if (all != NULL && settings != Py_None && PyDict_Update(all, settings) < 0)
		Py_CLEAR(all);
	if (all == NULL || key_file == Py_None)
		return all;
	PyObject *path = PyOS_FSPath(key_file);
	if (path == NULL || PyDict_SetItemString(all, "security.key-file", path) < 0)
		Py_CLEAR(all);
	Py_XDECREF(path);
	return all;
}

PyObject *settings_as_texts(PyObject *key_file, PyObject *settings) {
	PyObject *all = merge(key_file, settings);
	PyObject *texts = all != NULL ? PyList_New(0) : NULL;
	PyObject *name = NULL, *value = NULL;
	for (Py_ssize_t at = 0; texts != NULL && PyDict_Next(all, &at, &name, &value);)
		if (append(texts, name, value) < 0)
			Py_CLEAR(texts);
	Py_XDECREF(all);
	return texts;
}
