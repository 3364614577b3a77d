// The library's counters as the dictionaries that _counters.py describes.
#include "binding.h"

// A key and its value, for the formats "sK" and "sd".
#define COUNT(counters, field) #field, (unsigned long long)(counters).field
#define TIME(counters, field) #field, seconds((counters).field)

static const char *const wait_names[WEIR_WAIT_KINDS] = {
	[WEIR_WAIT_PEER] = "peer",       [WEIR_WAIT_CREDIT] = "credit",
	[WEIR_WAIT_NETWORK] = "network", [WEIR_WAIT_MEMORY] = "memory",
	[WEIR_WAIT_MESSAGE] = "message",
};

static double seconds(uint64_t nanoseconds) {
	return (double)nanoseconds / SECOND;
}

static PyObject *times_waited(const struct weir_stream_counters *counters) {
	PyObject *times = PyDict_New();
	for (int wait = WEIR_WAIT_PEER; times != NULL && wait <= WEIR_WAIT_MESSAGE; wait++) {
		PyObject *time = PyFloat_FromDouble(seconds(counters->waited[wait]));
		if (time == NULL || PyDict_SetItemString(times, wait_names[wait], time) < 0)
			Py_CLEAR(times);
		Py_XDECREF(time);
	}
	return times;
}

PyObject *counters_of_stream(struct stream *self, PyObject *Py_UNUSED(unused)) {
	if (node_check_process(self->node) < 0)
		return NULL;
	struct weir_stream_counters now = self->last_counters;
	if (self->handle != NULL)
		weir_stream_counters(self->handle, &now, sizeof(now));
	return Py_BuildValue(
		"{sK sK sK sK sK sz sN}", COUNT(now, messages), COUNT(now, bytes),
		COUNT(now, frames_queued), COUNT(now, credits), COUNT(now, debloat_limit),
		"waiting", wait_names[now.waiting], "waited", times_waited(&now));
}

PyObject *counters_of_node(struct node *self, PyObject *Py_UNUSED(unused)) {
	if (node_check_process(self) < 0)
		return NULL;
	struct weir_node_counters now;
	weir_node_counters(self->handle, &now, sizeof(now));
	return Py_BuildValue(
		"{sK sK sK sK sK sK}", COUNT(now, peers), COUNT(now, streams_sending),
		COUNT(now, streams_receiving), COUNT(now, memory_limit), COUNT(now, memory_used),
		COUNT(now, packets_dropped));
}

static PyObject *describe_peer(const struct weir_peer_counters *peer) {
	return Py_BuildValue(
		"{ss sO sK sK sK sK sK sd sK sd sO sK}", "address", peer->address, "connected",
		peer->connected ? Py_True : Py_False, COUNT(*peer, streams),
		COUNT(*peer, frames_sent), COUNT(*peer, frames_resent),
		COUNT(*peer, frames_received), COUNT(*peer, packets_dropped),
		TIME(*peer, round_trip), COUNT(*peer, congestion_window), TIME(*peer, silence),
		"shared_memory", peer->shared_memory ? Py_True : Py_False, COUNT(*peer, mtu));
}

PyObject *counters_of_peers(struct node *self, PyObject *Py_UNUSED(unused)) {
	if (node_check_process(self) < 0)
		return NULL;
	struct weir_peer_counters *peers = NULL;
	size_t capacity = 0, count = 0;
	while ((count = weir_peer_counters(self->handle, peers, capacity, sizeof(*peers))) >
	       capacity) {
		PyMem_Free(peers);
		capacity = count;
		if ((peers = PyMem_Calloc(capacity, sizeof(*peers))) == NULL)
			return PyErr_NoMemory();
	}
	PyObject *list = PyList_New(count);
	for (size_t i = 0; list != NULL && i < count; i++) {
		PyObject *peer = describe_peer(&peers[i]);
		if (peer == NULL || PyList_SetItem(list, i, peer) < 0)
			Py_CLEAR(list);
	}
	PyMem_Free(peers);
	return list;
}
