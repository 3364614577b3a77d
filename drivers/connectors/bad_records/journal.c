#include "drivers/connectors/bad_records/journal.h"

#include "dataplane/base/units.h"
#include "dataplane/format/text.h"
#include "drivers/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

// Marks an entry that has a journal. A plain position ends with an offset or a line number, which
// never has this value.
#define TRAILER_MAGIC UINT64_C(0xbadbadbadbad0001)

void journal_save(const struct bad_journal *journal, const char *path, struct buffer *entry) {
	buffer_append(entry, journal->position.data, journal->position.size);
	if (journal->count == 0)
		return;
	if (journal->committed == journal_length(journal))
		path = "";
	const struct journal_trailer trailer = {
		journal->draft,   journal->count,     journal->committed, journal->tail_start,
		strlen(path) + 1, journal->tail.size, TRAILER_MAGIC};
	buffer_append(entry, path, trailer.path_size);
	buffer_append(entry, journal->tail.data, journal->tail.size);
	buffer_append(entry, &trailer, sizeof(trailer));
}

struct saved_journal journal_load(struct weir_bytes entry) {
	struct saved_journal saved = {entry};
	struct journal_trailer trailer;
	if (entry.size < sizeof(trailer))
		return saved;
	size_t size = entry.size - sizeof(trailer);
	const char *end = (const char *)entry.data + size;
	memcpy(&trailer, end, sizeof(trailer));
	if (trailer.magic != TRAILER_MAGIC || trailer.path_size == 0 ||
	    (uint64_t)trailer.path_size + trailer.tail_size > size ||
	    *(end - trailer.tail_size - 1) != '\0')
		return saved;
	trailer.draft.text[FOLDER_NAME_SIZE - 1] = '\0';
	return (struct saved_journal){
		{entry.data, size - trailer.path_size - trailer.tail_size},
		end - trailer.tail_size - trailer.path_size,
		{end - trailer.tail_size, trailer.tail_size},
		trailer};
}

static bool has_draft(const struct bad_journal *journal) {
	return journal->draft.text[0] != '\0';
}

// A task may have very many splits, so no draft stays open.
static int open_draft(const struct bad_journal *journal, const struct folder *folder) {
	return openat(folder->fd, journal->draft.text, O_RDWR | O_CLOEXEC);
}

int journal_spill(struct bad_journal *journal, struct folder *folder) {
	int fd = has_draft(journal) ? open_draft(journal, folder)
				    : folder_draft(folder, &journal->draft);
	bool written = fd >= 0 && lseek(fd, (off_t)journal->tail_start, SEEK_SET) >= 0 &&
		write_all(fd, buffer_bytes(&journal->tail)) == 0;
	if ((fd >= 0 && close(fd) < 0) || !written)
		return folder_fail(folder, "write", journal->draft.text);
	journal->tail_start += journal->tail.size;
	journal->unsynced = true;
	buffer_free(&journal->tail);
	return 0;
}

int journal_sync(struct bad_journal *journal, struct folder *folder) {
	if (!journal->unsynced)
		return 0;
	int fd = open_draft(journal, folder);
	int result = fd < 0 || fsync(fd) < 0 ? folder_fail(folder, "write", journal->draft.text)
					     : folder_sync(folder);
	if (fd >= 0)
		close(fd);
	journal->unsynced = false;
	return result;
}

// The 0 stands where write-file has a checkpoint's number.
static struct file_name name_prefix(const struct writer_id *writer) {
	struct file_name name = {""};
	snprintf(name.text, sizeof(name.text), "part-%s-0-%08x-", writer->run->id, writer->stage);
	return name;
}

static int rename_to_part(
	const struct bad_journal *journal, const struct file_name *draft, struct folder *folder) {
	struct file_name part = name_prefix(&folder->writer);
	size_t size = strlen(part.text);
	snprintf(
		part.text + size, sizeof(part.text) - size, "%04u-%012" PRIu64 ".jsonl",
		journal->split, journal->committed);
	int found = folder_commit(folder, draft, &part);
	if (found == 0)
		return weir_fail(folder->error, "%s/%s is gone", folder->path, draft->text);
	return found < 0 ? -1 : folder_sync(folder);
}

bool journal_is_whole(const struct bad_journal *journal, const struct folder *folder) {
	if (journal->committed == journal->tail_start)
		return true;
	int fd = open_draft(journal, folder);
	if (fd < 0)
		return false;
	// A range that has been committed before is a hole, which reads as zeros.
	char first = 0;
	bool whole = pread(fd, &first, 1, (off_t)journal->committed) == 1 && first != 0;
	close(fd);
	return whole;
}

static int
copy_draft(const struct bad_journal *journal, uint64_t end, int to, const struct folder *folder) {
	if (!journal_is_whole(journal, folder))
		return weir_fail(
			folder->error,
			"bad records are missing: %s holds neither their part nor their draft %s; "
			"to go on without them, give 'bad-records' another folder",
			folder->path, journal->draft.text);
	int from = open_draft(journal, folder);
	if (from < 0)
		return folder_fail(folder, "open", journal->draft.text);
	ssize_t size = 1;
	for (off_t at = (off_t)journal->committed; size > 0 && (uint64_t)at < end;)
		size = sendfile(to, from, &at, end - at);
	if (size == 0)
		errno = ENODATA;
	int result = size > 0 ? 0 : folder_fail(folder, "copy", journal->draft.text);
	close(from);
	return result;
}

static int write_part(const struct bad_journal *journal, uint64_t end, struct folder *folder) {
	struct file_name copy;
	int fd = folder_draft(folder, &copy);
	if (fd < 0)
		return -1;
	uint64_t draft_end = min_u64(end, journal->tail_start);
	int result =
		journal->committed < draft_end ? copy_draft(journal, draft_end, fd, folder) : 0;
	if (result == 0)
		result = folder_write(
			folder, fd, &copy,
			(struct weir_bytes){journal->tail.data, end - draft_end});
	if (result == 0 && fsync(fd) < 0)
		result = folder_fail(folder, "write", copy.text);
	close(fd);
	if (result == 0)
		result = rename_to_part(journal, &copy, folder);
	if (result < 0)
		unlinkat(folder->fd, copy.text, 0);
	return result;
}

void journal_advance(struct bad_journal *journal, uint64_t end) {
	journal->committed = end;
	journal->stale = true;
	if (end <= journal->tail_start)
		return;
	size_t size = end - journal->tail_start;
	journal->tail_start = end;
	journal->tail.size -= size;
	memmove(journal->tail.data, journal->tail.data + size, journal->tail.size);
	if (journal->tail.size == 0)
		buffer_free(&journal->tail);
}

void journal_remove_draft(struct bad_journal *journal, const struct folder *folder) {
	if (has_draft(journal))
		unlinkat(folder->fd, journal->draft.text, 0);
	journal->draft = (struct file_name){""};
	journal->unsynced = false;
}

// Frees the disk space of the committed range. A draft that keeps growing would never be removed.
static void trim_draft(const struct bad_journal *journal, const struct folder *folder) {
	int fd = open_draft(journal, folder);
	if (fd < 0)
		return;
	fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)journal->committed);
	close(fd);
}

int journal_commit(struct bad_journal *journal, uint64_t end, struct folder *folder) {
	if (end <= journal->committed)
		return 0;
	if (write_part(journal, end, folder) < 0)
		return -1;
	journal_advance(journal, end);
	if (journal->committed == journal->tail_start)
		journal_remove_draft(journal, folder);
	else
		trim_draft(journal, folder);
	return 0;
}

void journal_free(struct bad_journal *journal) {
	buffer_free(&journal->tail);
	buffer_free(&journal->position);
}

int journal_read_part(
	const struct folder *folder, const char *name, uint32_t *split, uint64_t *end) {
	char *rest = text_after(name, name_prefix(&folder->writer).text);
	struct stat status;
	if (rest == NULL)
		return 0;
	if (fstatat(folder->fd, name, &status, 0) < 0)
		return folder_fail(folder, "read", name);
	*split = strtoul(rest, &rest, 10);
	*end = strtoull(rest + (*rest == '-'), NULL, 10) + status.st_size;
	return 1;
}
