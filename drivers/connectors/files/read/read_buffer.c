#include "drivers/connectors/files/read/read_buffer.h"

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

static int add_filter(struct read_buffer *buffer, const struct filter_kind *kind) {
	void *state = kind->open(buffer->file->encoding, buffer->error);
	if (state == NULL)
		return -1;
	uint8_t *memory = malloc(BLOCK_SIZE);
	buffer->filters[buffer->filter_count++] =
		(struct filter){kind, state, buffer->error, memory, {memory, 0}};
	return memory == NULL ? error_no_memory(buffer->error) : 0;
}

static void hold(struct read_buffer *buffer, size_t size, bool final) {
	buffer->text = (struct text_span){buffer->memory.data, buffer->memory.data + size, final};
	memset(buffer->text.end, '\n', SPAN_PADDING);
}

int read_buffer_open(
	struct read_buffer *buffer, const struct input_file *file, struct weir_endpoint *endpoint,
	struct weir_error *error) {
	*buffer = (struct read_buffer){
		.file = file,
		.endpoint = endpoint,
		.error = error,
		// O_NONBLOCK, as opening a FIFO would wait for its writer.
		.fd = strcmp(file->path, "-") == 0
			? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			: open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
	};
	if (buffer->fd < 0)
		return weir_fail(error, "%s", strerror(errno));
	if (buffer_extend(&buffer->memory, BLOCK_SIZE + SPAN_PADDING) == NULL)
		return error_no_memory(error);
	hold(buffer, 0, false);
	if (file->streamed)
		fcntl(buffer->fd, F_SETPIPE_SZ, PIPE_CAPACITY);
	else
		posix_fadvise(buffer->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	if (file->compression != NULL && add_filter(buffer, file->compression) < 0)
		return -1;
	return file->encoding != NULL ? add_filter(buffer, &encoding_filter) : 0;
}

void read_buffer_close(struct read_buffer *buffer) {
	for (uint32_t i = 0; i < buffer->filter_count; i++) {
		buffer->filters[i].kind->close(buffer->filters[i].state);
		free(buffer->filters[i].memory);
	}
	if (buffer->fd >= 0)
		close(buffer->fd);
	buffer_free(&buffer->memory);
}

static bool is_same_time(struct timespec a, struct timespec b) {
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

// Checks that the file is as it was listed. A write updates the file's times before its content, so
// a check after a read proves that the data read was the original.
static int check_version(const struct read_buffer *buffer, bool at_end) {
	const struct file_version *listed = &buffer->file->version;
	struct stat now;
	if (fstat(buffer->fd, &now) < 0)
		return weir_fail(buffer->error, "%s", strerror(errno));
	if ((uint64_t)now.st_size != listed->size || buffer->file_offset > listed->size ||
	    (at_end && buffer->file_offset != listed->size))
		return weir_fail(
			buffer->error, "the file's size has changed since the job started");
	// The change time is compared too, because `cp -p` restores the modification time.
	// Unlinking also changes it, but leaves the content intact.
	if (now.st_ino != listed->inode || !is_same_time(now.st_mtim, listed->modified) ||
	    (now.st_nlink > 0 && !is_same_time(now.st_ctim, listed->changed)))
		return weir_fail(
			buffer->error,
			"the file has changed or been replaced since the job started");
	return 0;
}

static ssize_t read_file(struct read_buffer *buffer, uint8_t *to, size_t room) {
	const struct input_file *file = buffer->file;
	ssize_t size = 0;
	do {
		if (buffer->endpoint != NULL &&
		    weir_wait(buffer->endpoint, buffer->fd, POLLIN, -1) == WEIR_CLOSED)
			return WEIR_CLOSED;
		size = file->streamed ? read(buffer->fd, to, room)
				      : pread(buffer->fd, to, room, buffer->file_offset);
	} while (size < 0 && (errno == EINTR || errno == EAGAIN));
	if (size < 0)
		return weir_fail(buffer->error, "%s", strerror(errno));
	buffer->file_offset += size;
	return file->streamed || check_version(buffer, size == 0) == 0 ? size : -1;
}

// Reads through the first `depth` filters. Returns a size, 0 at the end, WEIR_CLOSED or -1.
static ssize_t read_through(struct read_buffer *buffer, uint32_t depth, uint8_t *to, size_t room) {
	if (depth == 0)
		return read_file(buffer, to, room);
	struct filter *filter = &buffer->filters[depth - 1];
	for (;;) {
		size_t kept = filter->input.size;
		ssize_t size = filter->kind->step(filter, to, room);
		if (size != 0)
			return size;
		if (filter->input.size < kept)
			continue;
		if (filter->drained)
			return filter->midway
				? weir_fail(buffer->error, "%s", filter->kind->cut_short)
				: 0;
		memmove(filter->memory, filter->input.data, kept);
		size = read_through(buffer, depth - 1, filter->memory + kept, BLOCK_SIZE - kept);
		if (size < 0)
			return size;
		filter->input = (struct weir_bytes){filter->memory, kept + size};
		filter->drained = size == 0;
	}
}

int read_buffer_fill(struct read_buffer *buffer) {
	struct buffer *memory = &buffer->memory;
	size_t kept = span_size(buffer->text);
	if (buffer->text.at != memory->data)
		memmove(memory->data, buffer->text.at, kept);
	if (kept > memory->size / 2 && buffer_extend(memory, memory->size) == NULL)
		return error_no_memory(buffer->error);
	ssize_t size = read_through(
		buffer, buffer->filter_count, memory->data + kept,
		memory->size - SPAN_PADDING - kept);
	size_t added = size > 0 ? size : 0;
	hold(buffer, kept + added, size == 0);
	buffer->end_offset += added;
	return size < 0 ? size : 0;
}

int read_buffer_seek(struct read_buffer *buffer, uint64_t offset) {
	if (input_file_is_plain(buffer->file)) {
		buffer->file_offset = buffer->end_offset = offset;
		hold(buffer, 0, false);
		return 0;
	}
	while (buffer->end_offset < offset) {
		if (buffer->text.final)
			return weir_fail(buffer->error, "the file is shorter than it was");
		buffer->text.at = buffer->text.end;
		int result = read_buffer_fill(buffer);
		if (result != 0)
			return result;
	}
	buffer->text.at = buffer->text.end - (buffer->end_offset - offset);
	return 0;
}
