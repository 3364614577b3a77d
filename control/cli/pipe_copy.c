#include "control/cli/pipe_copy.h"

#include "dataplane/base/units.h"
#include "drivers/os/files.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MESSAGE_SIZE (128 * KIB)

static void allow_cancel(bool allowed) {
	pthread_setcancelstate(allowed ? PTHREAD_CANCEL_ENABLE : PTHREAD_CANCEL_DISABLE, NULL);
}

// Returns what the call on the stream has returned, and notes an error.
static int checked(struct pipe_copy *copy, int result) {
	if (result < 0) {
		copy->stream_failure = result;
		weir_fail(&copy->error, "%s", weir_io_error());
	}
	return result;
}

// Fails with EAGAIN if nothing comes in this time.
static ssize_t read_input(void *buffer, size_t size, int milliseconds) {
	allow_cancel(true);
	errno = EAGAIN;
	const ssize_t got = poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, milliseconds) > 0
		? read(STDIN_FILENO, buffer, size)
		: -1;
	allow_cancel(false);
	return got;
}

static int send_input(struct pipe_copy *copy) {
	char buffer[MESSAGE_SIZE];
	int patience = 0;
	for (ssize_t size; (size = read_input(buffer, sizeof(buffer), patience)) != 0;) {
		if (size < 0 && errno != EAGAIN && errno != EINTR)
			return file_fail(&copy->error, "read", "stdin");
		// While the input pauses, flushing also finds out whether the stream has failed.
		const int result = size < 0
			? weir_stream_flush(copy->stream)
			: weir_stream_send(copy->stream, buffer, size, WEIR_FOREVER);
		if (checked(copy, result) < 0)
			return -1;
		patience = size < 0 ? PIPE_CHECK_MILLISECONDS : 0;
	}
	if (checked(copy, weir_stream_finish(copy->stream)) < 0)
		return -1;
	return checked(copy, weir_stream_wait(copy->stream, WEIR_UNTIL_READ, WEIR_FOREVER));
}

// Another process that shares stdout may have made it non-blocking.
static bool write_output(const char *data, size_t size) {
	allow_cancel(true);
	while (size > 0) {
		const ssize_t written = write(STDOUT_FILENO, data, size);
		if (written >= 0) {
			data += written;
			size -= written;
		} else if (errno == EAGAIN || errno == EINTR) {
			poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, -1);
		} else {
			break;
		}
	}
	allow_cancel(false);
	return size == 0;
}

static int receive_output(struct pipe_copy *copy) {
	struct weir_message message;
	int result = 0;
	while ((result = weir_stream_receive(copy->stream, &message, WEIR_FOREVER)) !=
	       WEIR_IO_END) {
		if (checked(copy, result) < 0)
			return -1;
		if (result == WEIR_IO_OK && !write_output(message.data, message.size))
			return file_fail(&copy->error, "write to", "stdout");
	}
	// A network file system may report a failed write only when a descriptor is closed.
	return close(dup(STDOUT_FILENO)) == 0 ? 0 : file_fail(&copy->error, "write to", "stdout");
}

void *pipe_copy_run(void *argument) {
	struct pipe_copy *copy = argument;
	allow_cancel(false);
	const bool sending = weir_stream_info(copy->stream)->sending;
	copy->complete = (sending ? send_input(copy) : receive_output(copy)) == 0;
	eventfd_write(copy->ended_fd, 1);
	return NULL;
}
