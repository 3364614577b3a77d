// The extension weir._weir: the objects of weir-transport.h as Python types.
//
// The GIL guards every field here, unless its comment says otherwise. No thread waits for the GIL
// while it holds a lock, so a signal handler may call anything, and a daemon thread that the
// interpreter stops leaves nothing locked.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <pthread.h>
#include <stdatomic.h>
#include <structmember.h>
#include <sys/queue.h>
#include <weir-transport.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
// A wait is cut into slices of this length, between which Python's signal handlers run.
#define SLICE (100 * MILLISECOND)
// Up to this size, copying a message takes less time than handing over the GIL may.
#define SMALL_MESSAGE 16384
// A result beside those of enum weir_io: a Python exception has been set.
#define RAISED (-100)

#define METHOD(name, function, flags, doc) \
	{ name, (PyCFunction)(void (*)(void))(function), flags, doc }
#define WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)
// PyVarObject_HEAD_INIT ends in a comma, which clang-format cannot see.
#define TYPE_HEAD \
	{ PyObject_HEAD_INIT(NULL) 0 }

// Streams and messages hold a reference to their node, whose memory they use.
struct node {
	PyObject ob_base;
	struct weir_node *handle;
	unsigned generation; // of the process that opened it
	bool closing;        // it finishes no more streams, since its last drain has begun
	bool shut_down;
	PyObject *held; // a set of the streams that next() has accepted, until they end
	LIST_HEAD(, stream) streams;
	LIST_ENTRY(node) entry;
	PyObject *weak_references;
};

struct stream {
	PyObject ob_base;
	struct node *node;
	// Freed only with the GIL, so that a thread that has the GIL may cancel it or read its
	// counters. NULL once a receiver has been closed.
	struct weir_stream *handle;
	pthread_mutex_t lock; // for the calls that only one thread at a time may make
	atomic_bool closed;   // also read without the GIL, under `lock`
	bool ended;           // the program knows that it has failed, or has received all of it
	size_t last_size;     // of the latest message received
	struct weir_stream_counters last_counters; // for when the handle has been freed
	PyObject *name;
	PyObject *peer;
	LIST_ENTRY(stream) entry;
	PyObject *weak_references;
};

extern PyTypeObject node_type, stream_type, sender_type, receiver_type, message_type, event_type;

// ---- errors.c ----

int errors_add(PyObject *module);
// None if `result` is not an error. Otherwise raises it, with the library's text, and returns NULL.
PyObject *none_or_raise(int result);
// Raises weir.Closed, and returns RAISED.
int raise_closed(const char *text);

// ---- waiting.c ----

// Makes one call of the library, which waits for at most `timeout`. It may not use Python's API.
typedef int attempt_function(void *context, int64_t timeout);

int64_t monotonic_now(void);
// An "O&" converter from seconds or None to an int64_t timeout of the library.
int convert_timeout(PyObject *seconds, void *timeout);
// Parses the arguments of a method that takes only a timeout. `format` is "|O&:name".
bool parse_timeout(PyObject *args, PyObject *keywords, const char *format, int64_t *timeout);
int attempt_without_gil(attempt_function *attempt, void *context, int64_t timeout);
// Runs the signal handlers, then attempts for one slice without the GIL, and repeats that for as
// long as the result is WEIR_IO_AGAIN and `timeout` has not passed. The node must stay open to this
// process meanwhile.
int wait_in_slices(
	struct node *node, attempt_function *attempt, void *context, int64_t timeout,
	int64_t slice);

// ---- lifetime.c ----

int lifetime_init(void);
void lifetime_track(struct node *node);
// Whether a fork has copied the node into this process. Its locks and memory are then left alone.
bool node_is_inherited(const struct node *node);
// WEIR_IO_OK, or RAISED for an inherited node.
int node_check_process(const struct node *node);
// Whether another thread is closing the nodes because the interpreter exits.
bool exit_is_under_way(void);
int attempt_drain(void *node, int64_t timeout);
void node_shut_down(struct node *node);
void node_finalize(PyObject *object);
void node_dealloc(PyObject *object);
PyObject *close_all(PyObject *module, PyObject *unused);

// ---- settings.c ----

// A list of "name=value" as bytes, from Node's two arguments, either of which may be None.
PyObject *settings_as_texts(PyObject *key_file, PyObject *settings);

// ---- stream.c ----

// Takes over the handle, and closes it on failure.
PyObject *stream_wrap(struct node *node, struct weir_stream *handle);
void stream_cancel(struct stream *stream);
// Notes that the stream will give or take nothing more.
void stream_end(struct stream *stream);

struct stream_call {
	struct stream *stream;
	attempt_function *attempt; // runs under the stream's lock
	void *context;
	size_t size;      // about how many bytes it copies
	bool after_close; // it is allowed on a closed sender
};

// Returns the attempt's result, or RAISED in place of any error.
int stream_call(struct stream_call call, int64_t timeout);

// ---- message.c ----

// Takes over `kept`, and releases it on failure.
PyObject *message_wrap(
	PyTypeObject *type, struct node *node, struct weir_message message, struct weir_kept *kept);

// ---- counters.c ----

PyObject *counters_of_stream(struct stream *self, PyObject *unused);
PyObject *counters_of_node(struct node *self, PyObject *unused);
PyObject *counters_of_peers(struct node *self, PyObject *unused);
