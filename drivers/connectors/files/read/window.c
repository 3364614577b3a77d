#include "drivers/connectors/files/read/window.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "drivers/connectors/files/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Large enough to make system calls rare, and small enough to be parsed from the core's own cache.
#define BLOCK_SIZE (256 * KIB)

static int add_filter(struct window *window, const struct filter_kind *kind) {
	void *state = kind->open(window->origin->encoding, window->error);
	if (state == NULL)
		return -1;
	uint8_t *memory = malloc(BLOCK_SIZE);
	window->filters[window->filter_count++] =
		(struct filter){kind, state, window->error, memory, {memory, 0}};
	return memory == NULL ? error_no_memory(window->error) : 0;
}

static void hold(struct window *window, size_t size, bool final) {
	window->text = (struct span){window->memory.data, window->memory.data + size, final};
	memset(window->text.end, '\n', SPAN_PADDING);
}

int window_open(
	struct window *window, const struct origin *file, struct weir_endpoint *endpoint,
	struct weir_error *error) {
	*window = (struct window){
		.origin = file,
		.endpoint = endpoint,
		.error = error,
		// O_NONBLOCK, as opening a FIFO would wait for its writer.
		.fd = strcmp(file->path, "-") == 0
			? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			: open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
	};
	if (window->fd < 0)
		return weir_fail(error, "%s", strerror(errno));
	if (buffer_extend(&window->memory, BLOCK_SIZE + SPAN_PADDING) == NULL)
		return error_no_memory(error);
	hold(window, 0, false);
	if (file->streamed)
		fcntl(window->fd, F_SETPIPE_SZ, PIPE_CAPACITY);
	else
		posix_fadvise(window->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	if (file->compression != NULL && add_filter(window, file->compression) < 0)
		return -1;
	return file->encoding != NULL ? add_filter(window, &encoding_filter) : 0;
}

void window_close(struct window *window) {
	for (uint32_t i = 0; i < window->filter_count; i++) {
		window->filters[i].kind->close(window->filters[i].state);
		free(window->filters[i].memory);
	}
	if (window->fd >= 0)
		close(window->fd);
	buffer_free(&window->memory);
}

static bool is_same_time(struct timespec a, struct timespec b) {
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

// A write changes the times before the bytes, so a check after a read vouches for what was read.
static int check_version(const struct window *window, bool at_end) {
	const struct file_version *listed = &window->origin->version;
	struct stat now;
	if (fstat(window->fd, &now) < 0)
		return weir_fail(window->error, "%s", strerror(errno));
	if ((uint64_t)now.st_size != listed->size || window->file_offset > listed->size ||
	    (at_end && window->file_offset != listed->size))
		return weir_fail(
			window->error, "the file's size has changed since the job started");
	// `cp -p` sets the modification time back. Losing its last name leaves an open file as it
	// was.
	if (now.st_ino != listed->inode || !is_same_time(now.st_mtim, listed->modified) ||
	    (now.st_nlink > 0 && !is_same_time(now.st_ctim, listed->changed)))
		return weir_fail(
			window->error,
			"the file has changed or been replaced since the job started");
	return 0;
}

static ssize_t read_file(struct window *window, uint8_t *to, size_t room) {
	const struct origin *origin = window->origin;
	ssize_t size = 0;
	do {
		if (window->endpoint != NULL &&
		    weir_wait(window->endpoint, window->fd, POLLIN, -1) == WEIR_CLOSED)
			return WEIR_CLOSED;
		size = origin->streamed ? read(window->fd, to, room)
					: pread(window->fd, to, room, window->file_offset);
	} while (size < 0 && (errno == EINTR || errno == EAGAIN));
	if (size < 0)
		return weir_fail(window->error, "%s", strerror(errno));
	window->file_offset += size;
	return origin->streamed || check_version(window, size == 0) == 0 ? size : -1;
}

// Reads through the first `depth` filters. Returns a size, 0 at the end, WEIR_CLOSED or -1.
static ssize_t read_through(struct window *window, uint32_t depth, uint8_t *to, size_t room) {
	if (depth == 0)
		return read_file(window, to, room);
	struct filter *filter = &window->filters[depth - 1];
	for (;;) {
		size_t kept = filter->input.size;
		ssize_t size = filter->kind->step(filter, to, room);
		if (size != 0)
			return size;
		if (filter->input.size < kept)
			continue;
		if (filter->drained)
			return filter->midway
				? weir_fail(window->error, "%s", filter->kind->cut_short)
				: 0;
		memmove(filter->memory, filter->input.data, kept);
		size = read_through(window, depth - 1, filter->memory + kept, BLOCK_SIZE - kept);
		if (size < 0)
			return size;
		filter->input = (struct weir_bytes){filter->memory, kept + size};
		filter->drained = size == 0;
	}
}

int window_fill(struct window *window) {
	struct buffer *memory = &window->memory;
	size_t kept = span_size(window->text);
	if (window->text.at != memory->data)
		memmove(memory->data, window->text.at, kept);
	if (kept > memory->size / 2 && buffer_extend(memory, memory->size) == NULL)
		return error_no_memory(window->error);
	ssize_t size = read_through(
		window, window->filter_count, memory->data + kept,
		memory->size - SPAN_PADDING - kept);
	size_t added = size > 0 ? size : 0;
	hold(window, kept + added, size == 0);
	window->end_offset += added;
	return size < 0 ? size : 0;
}

int window_seek(struct window *window, uint64_t offset) {
	if (origin_is_plain(window->origin)) {
		window->file_offset = window->end_offset = offset;
		hold(window, 0, false);
		return 0;
	}
	while (window->end_offset < offset) {
		if (window->text.final)
			return weir_fail(window->error, "the file is shorter than it was");
		window->text.at = window->text.end;
		int result = window_fill(window);
		if (result != 0)
			return result;
	}
	window->text.at = window->text.end - (window->end_offset - offset);
	return 0;
}
