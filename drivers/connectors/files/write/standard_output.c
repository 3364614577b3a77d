#include "drivers/connectors/files/write/standard_output.h"

#include "dataplane/base/buffer.h"
#include "dataplane/base/units.h"
#include "drivers/connectors/files/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

void standard_output_open(struct standard_output *output) {
	*output = (struct standard_output){.fd = STDOUT_FILENO, .write_max = SSIZE_MAX};
	struct stat status;
	if (fstat(STDOUT_FILENO, &status) < 0)
		return;
	output->socket = S_ISSOCK(status.st_mode);
	if (!S_ISFIFO(status.st_mode) && !isatty(STDOUT_FILENO))
		return;
	fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_CAPACITY);
	// Opening it again gives a separate file description, which can be made non-blocking. That
	// fails for another user's pipe.
	int own = open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (own >= 0)
		output->fd = own;
	else
		output->write_max = PIPE_BUF;
}

void standard_output_close(struct standard_output *output) {
	if (output->fd != STDOUT_FILENO)
		close(output->fd);
}

int standard_output_write(
	const struct standard_output *output, struct weir_endpoint *endpoint,
	struct weir_bytes bytes, struct weir_error *error) {
	while (bytes.size > 0) {
		if (weir_wait(endpoint, output->fd, POLLOUT, -1) == WEIR_CLOSED)
			return WEIR_CLOSED;
		size_t size = min_u64(bytes.size, output->write_max);
		ssize_t written = output->socket ? send(output->fd, bytes.data, size, MSG_DONTWAIT)
						 : write(output->fd, bytes.data, size);
		if (written >= 0)
			bytes_take(&bytes, written);
		else if (errno == EPIPE)
			return weir_fail(error, "the reader of stdout has closed it (broken pipe)");
		else if (errno != EAGAIN && errno != EINTR)
			return weir_fail(error, "cannot write to stdout: %s", strerror(errno));
	}
	return 0;
}
