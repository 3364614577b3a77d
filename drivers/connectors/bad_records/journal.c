#include "drivers/connectors/bad_records/journal.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

// No offset or line number, with which sources end their positions, has this value.
#define TRAILER_MAGIC UINT64_C(0xbadbadbadbad0001)

// Ends an entry, after the source's position, the folder's path with its NUL, and the tail.
struct journal_trailer {
	struct file_name draft;
	uint64_t count;
	uint64_t committed;
	uint64_t tail_start;
	uint32_t path_size;
	uint32_t tail_size;
	uint64_t magic;
};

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
		trailer.count,
		trailer.committed,
		trailer.tail_start,
		trailer.draft,
	};
}

static bool has_draft(const struct bad_journal *journal) {
	return journal->draft.text[0] != '\0';
}

// A task may have very many splits, so no draft stays open.
static int open_draft(
	const struct bad_journal *journal, const struct journal_folder *in,
	struct weir_error *error) {
	int fd = openat(in->folder.fd, journal->draft.text, O_RDWR | O_CLOEXEC);
	return fd >= 0 ? fd : folder_fail(&in->folder, "open", journal->draft.text, error);
}

int journal_spill(
	struct bad_journal *journal, struct journal_folder *in, struct weir_error *error) {
	int fd = has_draft(journal)
		? open_draft(journal, in, error)
		: folder_draft(&in->folder, &in->author, &in->sequence, &journal->draft, error);
	if (fd < 0)
		return -1;
	int result = lseek(fd, (off_t)journal->tail_start, SEEK_SET) < 0
		? folder_fail(&in->folder, "write", journal->draft.text, error)
		: folder_write(
			  &in->folder, fd, &journal->draft, buffer_bytes(&journal->tail), error);
	if (close(fd) < 0 && result == 0)
		result = folder_fail(&in->folder, "write", journal->draft.text, error);
	if (result < 0)
		return -1;
	journal->tail_start += journal->tail.size;
	journal->unsynced = true;
	buffer_free(&journal->tail);
	return 0;
}

int journal_sync(struct bad_journal *journal, struct journal_folder *in, struct weir_error *error) {
	if (!journal->unsynced)
		return 0;
	int fd = open_draft(journal, in, error);
	if (fd < 0)
		return -1;
	int result = fsync(fd) < 0 ? folder_fail(&in->folder, "write", journal->draft.text, error)
				   : folder_sync(&in->folder, error);
	close(fd);
	journal->unsynced = false;
	return result;
}

// The 0 stands where write-file has a checkpoint's number.
static struct file_name name_prefix(const struct author *author) {
	struct file_name name = {""};
	snprintf(name.text, sizeof(name.text), "part-%s-0-%08x-", author->run->id, author->stage);
	return name;
}

static int rename_to_part(
	const struct bad_journal *journal, const struct file_name *draft, struct journal_folder *in,
	struct weir_error *error) {
	struct file_name part = name_prefix(&in->author);
	size_t size = strlen(part.text);
	snprintf(
		part.text + size, sizeof(part.text) - size, "%04u-%012" PRIu64 ".jsonl",
		journal->split, journal->committed);
	int found = folder_commit(&in->folder, &in->author, draft, &part, error);
	if (found == 0)
		return weir_fail(error, "%s/%s is gone", in->folder.path, draft->text);
	return found < 0 ? -1 : folder_sync(&in->folder, error);
}

bool journal_is_whole(const struct bad_journal *journal, const struct journal_folder *in) {
	if (journal->committed == journal->tail_start)
		return true;
	int fd = open_draft(journal, in, &(struct weir_error){0});
	if (fd < 0)
		return false;
	// A range that has been committed before is a hole, which reads as zeros.
	char first = 0;
	bool whole = pread(fd, &first, 1, (off_t)journal->committed) == 1 && first != 0;
	close(fd);
	return whole;
}

static int copy_draft(
	const struct bad_journal *journal, uint64_t end, int to, const struct journal_folder *in,
	struct weir_error *error) {
	if (!journal_is_whole(journal, in))
		return weir_fail(
			error,
			"bad records are missing: %s holds neither their part nor their draft %s; "
			"to "
			"go on without them, give 'bad-records' another folder",
			in->folder.path, journal->draft.text);
	int from = open_draft(journal, in, error);
	if (from < 0)
		return -1;
	ssize_t size = 1;
	for (off_t at = (off_t)journal->committed; size > 0 && (uint64_t)at < end;)
		size = sendfile(to, from, &at, end - at);
	if (size == 0)
		errno = ENODATA;
	int result = size > 0 ? 0 : folder_fail(&in->folder, "copy", journal->draft.text, error);
	close(from);
	return result;
}

static int write_part(
	const struct bad_journal *journal, uint64_t end, struct journal_folder *in,
	struct weir_error *error) {
	struct file_name copy;
	int fd = folder_draft(&in->folder, &in->author, &in->sequence, &copy, error);
	if (fd < 0)
		return -1;
	uint64_t draft_end = min_u64(end, journal->tail_start);
	int result =
		journal->committed < draft_end ? copy_draft(journal, draft_end, fd, in, error) : 0;
	if (result == 0)
		result = folder_write(
			&in->folder, fd, &copy,
			(struct weir_bytes){journal->tail.data, end - draft_end}, error);
	if (result == 0 && fsync(fd) < 0)
		result = folder_fail(&in->folder, "write", copy.text, error);
	close(fd);
	if (result == 0)
		result = rename_to_part(journal, &copy, in, error);
	if (result < 0)
		unlinkat(in->folder.fd, copy.text, 0);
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

void journal_remove_draft(struct bad_journal *journal, const struct journal_folder *in) {
	if (has_draft(journal))
		unlinkat(in->folder.fd, journal->draft.text, 0);
	journal->draft = (struct file_name){""};
	journal->unsynced = false;
}

// A split that never stops being bad never empties its draft, so this frees the committed front.
static void trim_draft(const struct bad_journal *journal, const struct journal_folder *in) {
	int fd = open_draft(journal, in, &(struct weir_error){0});
	if (fd < 0)
		return;
	fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)journal->committed);
	close(fd);
}

int journal_commit(
	struct bad_journal *journal, uint64_t end, struct journal_folder *in,
	struct weir_error *error) {
	if (end <= journal->committed)
		return 0;
	if (write_part(journal, end, in, error) < 0)
		return -1;
	journal_advance(journal, end);
	if (journal->committed == journal->tail_start)
		journal_remove_draft(journal, in);
	else
		trim_draft(journal, in);
	return 0;
}

int journal_commit_whole(
	struct bad_journal *journal, struct journal_folder *in, struct weir_error *error) {
	if (journal->committed == journal_length(journal))
		return 0;
	if (journal_spill(journal, in, error) < 0 || journal_sync(journal, in, error) < 0 ||
	    rename_to_part(journal, &journal->draft, in, error) < 0)
		return -1;
	journal->draft = (struct file_name){""};
	journal_advance(journal, journal_length(journal));
	return 0;
}

void journal_free(struct bad_journal *journal) {
	buffer_free(&journal->tail);
	buffer_free(&journal->position);
}

int journal_each_part(
	const struct journal_folder *in, journal_part_visitor *visit, void *context,
	struct weir_error *error) {
	const struct file_name prefix = name_prefix(&in->author);
	const size_t size = strlen(prefix.text);
	struct dirent **entries = NULL;
	int count = scandirat(in->folder.fd, ".", &entries, NULL, NULL);
	if (count < 0)
		return folder_fail(&in->folder, "list", "", error);
	int result = 0;
	for (int i = 0; i < count; i++) {
		char *name = entries[i]->d_name;
		if (result == 0 && strncmp(name, prefix.text, size) == 0) {
			char *rest = NULL;
			uint32_t split = strtoul(name + size, &rest, 10);
			uint64_t offset = strtoull(rest + (*rest == '-'), NULL, 10);
			struct stat status;
			result = fstatat(in->folder.fd, name, &status, 0) < 0
				? folder_fail(&in->folder, "read", name, error)
				: visit(context, split, offset + status.st_size, name);
		}
		free(entries[i]);
	}
	free(entries);
	return result;
}
