// The thread of `weir pipe` that copies between a stream and stdin or stdout. Those can block for
// any length of time, so the main thread leaves them to this one.
#pragma once

#include <pthread.h>
#include <weir-transport.h>
#include <weir.h>

// How often a thread that waits for something else looks at the node.
#define PIPE_CHECK_MILLISECONDS 100

struct pipe_copy {
	struct weir_stream *stream; // from stdin if this node sends it, and otherwise to stdout
	int ended_fd;               // an eventfd, which the thread signals as it ends
	pthread_t thread;

	// These are valid once the thread has been joined.
	bool complete;
	enum weir_io stream_failure; // WEIR_IO_OK if the stream itself has not failed
	struct weir_error error;
};

// The thread's function. It may be cancelled, which takes effect only outside the node's calls.
void *pipe_copy_run(void *copy);
