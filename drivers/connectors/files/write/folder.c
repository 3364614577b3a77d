#include "drivers/connectors/files/write/folder.h"

#include "dataplane/format/text.h"
#include "drivers/connectors/files/files.h"

#include "drivers/os/files.h"
#include "drivers/os/permissions.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PART "part-"
#define DRAFT ".part-"
#define LOCK_FILE ".lock"
// Beyond any task's. The last checkpoint still names drafts that have since been committed, and a
// restore would take a file under such a name for a second copy.
#define PUBLISHED_SEQUENCE (UINT64_C(1) << 63)

struct file_name
part_name(const struct author *author, uint64_t checkpoint, const char *extension) {
	struct file_name name = {""};
	snprintf(
		name.text, sizeof(name.text), PART "%s-%012" PRIu64 "-%u-%04u%s", author->run->id,
		checkpoint, author->stage, author->task, extension);
	return name;
}

static bool starts_with(const char *name, const char *prefix) {
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

// Reads the checkpoint of a part or the epoch of a draft. False if the name is not of this run.
static bool
read_name(const char *name, const char *prefix, const struct weir_run *run, uint64_t *number) {
	if (!starts_with(name, prefix) || !starts_with(name + strlen(prefix), run->id))
		return false;
	const char *rest = name + strlen(prefix) + strlen(run->id);
	if (rest[0] != '-' || !is_digit(rest[1]))
		return false;
	*number = strtoull(rest + 1, NULL, 10);
	return true;
}

int folder_fail(
	const struct folder *folder, const char *verb, const char *name, struct weir_error *error) {
	return weir_fail(error, "cannot %s %s/%s: %s", verb, folder->path, name, strerror(errno));
}

static struct folder existing_folder(const char *path) {
	return (struct folder){path, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
}

int folder_open(struct folder *folder, const char *path, struct weir_error *error) {
	*folder = existing_folder(path);
	if (folder->fd < 0 && errno == ENOENT) {
		if (make_folders(path) < 0)
			return file_fail(error, "create", path);
		*folder = existing_folder(path);
	}
	return folder->fd < 0 ? file_fail(error, "open the folder", path) : 0;
}

int folder_open_private(struct folder *folder, const char *path, struct weir_error *error) {
	folder->fd = -1;
	if (access(path, F_OK) < 0 && make_private_folder(path) < 0)
		return file_fail(error, "create", path);
	int result = folder_open(folder, path, error);
	folder->is_private = true;
	return result;
}

void folder_close(struct folder *folder) {
	if (folder->fd >= 0)
		close(folder->fd);
	folder->fd = -1;
}

int folder_sync(const struct folder *folder, struct weir_error *error) {
	return fsync(folder->fd) < 0 ? folder_fail(folder, "sync", "", error) : 0;
}

typedef int
visitor(const struct folder *folder, const char *name, const struct author *author,
        struct weir_error *error);

// Stops at the first name for which `visit` does not return 0, and returns that result.
static int each_name(
	const struct folder *folder, visitor *visit, const struct author *author,
	struct weir_error *error) {
	struct dirent **entries = NULL;
	int count = scandirat(folder->fd, ".", &entries, NULL, NULL);
	if (count < 0)
		return folder_fail(folder, "list", "", error);
	int result = 0;
	for (int i = 0; i < count; i++) {
		if (result == 0)
			result = visit(folder, entries[i]->d_name, author, error);
		free(entries[i]);
	}
	free(entries);
	return result;
}

static bool success_is_of(const struct folder *folder, const struct weir_run *run) {
	char id[sizeof(run->id)] = "";
	int fd = openat(folder->fd, SUCCESS_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	bool same = read(fd, id, sizeof(id) - 1) > 0 && strcmp(id, run->id) == 0;
	close(fd);
	return same;
}

static int reject_foreign(
	const struct folder *folder, const char *name, const struct author *author,
	struct weir_error *error) {
	uint64_t checkpoint = 0;
	bool foreign = starts_with(name, PART)
		? !read_name(name, PART, author->run, &checkpoint)
		: strcmp(name, SUCCESS_FILE) == 0 && !success_is_of(folder, author->run);
	if (!foreign)
		return 0;
	return weir_reject(
		error,
		"%s already holds the results of another run (%s); move them away or choose "
		"another path",
		folder->path, name);
}

static int reject_later(
	const struct folder *folder, const char *name, const struct author *author,
	struct weir_error *error) {
	const struct weir_run *run = author->run;
	uint64_t checkpoint = 0;
	if (!read_name(name, PART, run, &checkpoint) || checkpoint <= run->restored)
		return reject_foreign(folder, name, author, error);
	return weir_reject(
		error,
		"%s holds output of checkpoint %" PRIu64 " (%s), which starting from "
		"checkpoint %" PRIu64 " would repeat; choose another path",
		folder->path, checkpoint, name, run->restored);
}

// Before a task's first commit. Other tasks may have committed by now, but a new part in its own
// name is from a second restore of the same savepoint.
static int reject_rival(
	const struct folder *folder, const char *name, const struct author *author,
	struct weir_error *error) {
	uint64_t checkpoint = 0;
	bool namesake = read_name(name, PART, author->run, &checkpoint) &&
		starts_with(name, part_name(author, checkpoint, "").text);
	return (namesake ? reject_later : reject_foreign)(folder, name, author, error);
}

int folder_check(
	const struct folder *folder, const struct author *author, struct weir_error *error) {
	return each_name(folder, reject_later, author, error);
}

int folder_admit(
	const char *path, const struct weir_run *run, bool resumes, struct weir_error *error) {
	struct folder folder = existing_folder(path);
	if (folder.fd < 0 && errno == ENOENT)
		return check_can_create(path) < 0 ? file_fail(error, "create", path) : 0;
	if (folder.fd < 0)
		return file_fail(error, "open the folder", path);
	int result = each_name(
		&folder, resumes ? reject_foreign : reject_later, &(struct author){run}, error);
	if (result == 0 && faccessat(folder.fd, ".", W_OK, AT_EACCESS) < 0)
		result = folder_fail(&folder, "write to", "", error);
	folder_close(&folder);
	return result;
}

static int add_part_sizes(
	const struct folder *folder, const struct weir_run *run, uint64_t *size,
	struct weir_error *error) {
	DIR *entries = opendir(folder->path);
	if (entries == NULL)
		return folder_fail(folder, "list", "", error);
	for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
		struct stat status;
		if (read_name(entry->d_name, PART, run, &(uint64_t){0}) &&
		    fstatat(folder->fd, entry->d_name, &status, 0) == 0)
			*size += status.st_size;
	}
	closedir(entries);
	return 0;
}

int folder_measure(
	const char *path, const struct weir_run *run, uint64_t *amount, struct weir_error *error) {
	struct folder folder = existing_folder(path);
	if (folder.fd < 0 && errno != ENOENT)
		return file_fail(error, "open the folder", path);
	*amount = folder.fd >= 0 && success_is_of(&folder, run);
	int result = *amount != 0 ? add_part_sizes(&folder, run, amount, error) : 0;
	folder_close(&folder);
	return result;
}

static int sweep_name(
	const struct folder *folder, const char *name, const struct author *author,
	struct weir_error *error) {
	const struct weir_run *run = author->run;
	uint64_t epoch = 0;
	if (read_name(name, DRAFT, run, &epoch) && epoch < run->epoch &&
	    unlinkat(folder->fd, name, 0) < 0 && errno != ENOENT)
		return folder_fail(folder, "remove", name, error);
	return 0;
}

int folder_sweep(
	const struct folder *folder, const struct author *author, struct weir_error *error) {
	return each_name(folder, sweep_name, author, error);
}

int folder_draft(
	const struct folder *folder, const struct author *author, uint64_t *sequence,
	struct file_name *name, struct weir_error *error) {
	// Two restores of one savepoint can have the same epoch, so a name may be taken.
	for (;;) {
		snprintf(
			name->text, sizeof(name->text), DRAFT "%s-%" PRIu64 "-%u-%u-%" PRIu64,
			author->run->id, author->run->epoch, author->stage, author->task,
			(*sequence)++);
		int fd =
			openat(folder->fd, name->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		               folder->is_private ? 0600 : 0666);
		if (fd >= 0 && folder->is_private)
			share_private_file(fd, folder->path);
		if (fd >= 0)
			return fd;
		if (errno != EEXIST)
			return folder_fail(folder, "create", name->text, error);
	}
}

int folder_write(
	const struct folder *folder, int fd, const struct file_name *name, struct weir_bytes bytes,
	struct weir_error *error) {
	return write_all(fd, bytes) < 0 ? folder_fail(folder, "write", name->text, error) : 0;
}

static bool holds(const struct folder *folder, const struct file_name *name) {
	return faccessat(folder->fd, name->text, F_OK, 0) == 0;
}

static int
is_part(const struct folder *folder, const char *name, const struct author *author,
        struct weir_error *error) {
	(void)folder, (void)author, (void)error;
	return starts_with(name, PART);
}

// Two runs may have been started on one empty folder. Once it has a part, that keeps the other run
// out; until then, whoever looks for results and adds the first must hold the lock. Sets `*lock`
// for unlock(), also after an error.
static int
admit(const struct folder *folder, const struct author *author, visitor *reject, int *lock,
      struct weir_error *error) {
	int has_parts = each_name(folder, is_part, author, error);
	*lock = has_parts == 0 ? lock_file(folder->fd, LOCK_FILE) : -1;
	if (has_parts == 0 && *lock < 0 && errno == ETIMEDOUT)
		return weir_fail(
			error,
			"%s/" LOCK_FILE LOCK_HELD_SUFFIX
			" is held by another run, or was left by a crash; "
			"remove it if no other run is writing there",
			folder->path);
	if (has_parts == 0 && *lock < 0)
		return folder_fail(folder, "lock", LOCK_FILE, error);
	return has_parts < 0 ? -1 : each_name(folder, reject, author, error);
}

static void unlock(const struct folder *folder, int lock) {
	if (lock >= 0)
		unlock_file(folder->fd, LOCK_FILE, lock);
}

// NFS has no RENAME_NOREPLACE. Looking first is enough, as a part's name has one author.
static int rename_draft(
	const struct folder *folder, const struct file_name *draft, const struct file_name *part,
	struct weir_error *error) {
	if (holds(folder, part)) {
		if (!holds(folder, draft))
			return 1;
		errno = EEXIST;
	} else if (renameat(folder->fd, draft->text, folder->fd, part->text) == 0) {
		return 1;
	} else if (errno == ENOENT) {
		return holds(folder, part);
	}
	return folder_fail(folder, "commit", part->text, error);
}

int folder_commit(
	struct folder *folder, const struct author *author, const struct file_name *draft,
	const struct file_name *part, struct weir_error *error) {
	if (folder->admitted || !holds(folder, draft))
		return rename_draft(folder, draft, part, error);
	int lock = -1;
	int result = admit(folder, author, reject_rival, &lock, error);
	if (result == 0)
		result = rename_draft(folder, draft, part, error);
	unlock(folder, lock);
	folder->admitted = result > 0;
	return result;
}

// Makes a small file appear whole. Nodes that race here bring the same bytes.
static int
publish(const struct folder *folder, const struct author *author, const struct file_name *name,
        struct weir_bytes bytes, struct weir_error *error) {
	struct file_name draft;
	uint64_t sequence = PUBLISHED_SEQUENCE;
	int fd = folder_draft(folder, author, &sequence, &draft, error);
	if (fd < 0)
		return -1;
	int result = folder_write(folder, fd, &draft, bytes, error);
	if (result == 0 &&
	    (fsync(fd) < 0 || renameat(folder->fd, draft.text, folder->fd, name->text) < 0))
		result = folder_fail(folder, "write", name->text, error);
	close(fd);
	if (result == 0)
		return folder_sync(folder, error);
	unlinkat(folder->fd, draft.text, 0);
	return -1;
}

static int publish_end(
	const struct folder *folder, const struct author *author, struct weir_bytes header,
	struct weir_error *error) {
	const struct weir_run *run = author->run;
	int has_parts = each_name(folder, is_part, author, error);
	if (has_parts < 0 || folder_sweep(folder, author, error) < 0)
		return -1;
	struct file_name only = part_name(&(struct author){run, author->stage, 0}, 0, ".csv");
	if (!has_parts && header.size > 0 && publish(folder, author, &only, header, error) < 0)
		return -1;
	char line[sizeof(run->id) + 1];
	snprintf(line, sizeof(line), "%s\n", run->id);
	return publish(folder, author, &(struct file_name){SUCCESS_FILE}, text_of(line), error);
}

int folder_succeed(
	const struct folder *folder, const struct author *author, struct weir_bytes header,
	struct weir_error *error) {
	int lock = -1;
	int result = admit(folder, author, reject_foreign, &lock, error);
	if (result == 0)
		result = publish_end(folder, author, header, error);
	if (result == 0 && lock < 0) // a node may have been killed while it held it
		remove_lock_file(folder->fd, LOCK_FILE);
	unlock(folder, lock);
	return result;
}
