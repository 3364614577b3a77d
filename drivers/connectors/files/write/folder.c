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
// folder_succeed numbers its drafts from here, so that it never reuses the name of a task's draft.
// The last checkpoint still lists those names, and a restore would take a new file with one of them
// for output that is still to be committed.
#define PUBLISHED_SEQUENCE (UINT64_C(1) << 63)

struct file_name
part_name(const struct writer_id *writer, uint64_t checkpoint, const char *extension) {
	struct file_name name = {""};
	snprintf(
		name.text, sizeof(name.text), PART "%s-%012" PRIu64 "-%u-%04u%s", writer->run->id,
		checkpoint, writer->stage, writer->task, extension);
	return name;
}

// Reads the checkpoint of a part or the epoch of a draft. False if the name is not of this run.
static bool
read_name(const char *name, const char *prefix, const struct weir_run *run, uint64_t *number) {
	const char *rest = text_after(name, prefix);
	if (rest == NULL || (rest = text_after(rest, run->id)) == NULL || rest[0] != '-' ||
	    !is_digit(rest[1]))
		return false;
	*number = strtoull(rest + 1, NULL, 10);
	return true;
}

int folder_fail(const struct folder *folder, const char *verb, const char *name) {
	return weir_fail(
		folder->error, "cannot %s %s/%s: %s", verb, folder->path, name, strerror(errno));
}

bool folder_open_existing(struct folder *folder) {
	return (folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0;
}

int folder_open(struct folder *folder) {
	if (folder_open_existing(folder))
		return 0;
	if (errno == ENOENT &&
	    (folder->is_private ? make_private_folder : make_folders)(folder->path) < 0)
		return file_fail(folder->error, "create", folder->path);
	return folder_open_existing(folder)
		? 0
		: file_fail(folder->error, "open the folder", folder->path);
}

void folder_close(struct folder *folder) {
	if (folder->fd >= 0)
		close(folder->fd);
	free(folder->real_path);
}

int folder_sync(const struct folder *folder) {
	return fsync(folder->fd) < 0 ? folder_fail(folder, "sync", "") : 0;
}

int folder_each(const struct folder *folder, folder_visitor *visit, void *context) {
	struct dirent **entries = NULL;
	int count = scandirat(folder->fd, ".", &entries, NULL, NULL);
	if (count < 0)
		return folder_fail(folder, "list", "");
	int result = 0;
	for (int i = 0; i < count; i++) {
		if (result == 0)
			result = visit(folder, entries[i]->d_name, context);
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

// Which parts of the writer's own run make a folder unfit, if they are from after the restored
// checkpoint.
enum later_parts {
	LATER_PARTS_FINE,    // the run resumes or ends
	LATER_PARTS_OF_TASK, // other tasks may have committed by now, but not in this one's name
	LATER_PARTS_OF_ANY_TASK,
};

// A folder_visitor whose context is an enum later_parts. It also rejects any other run's results.
static int check_name(const struct folder *folder, const char *name, void *context) {
	const enum later_parts *refused = context;
	const struct weir_run *run = folder->writer.run;
	uint64_t checkpoint = 0;
	const bool own = read_name(name, PART, run, &checkpoint);
	if (text_after(name, PART) ? !own
	                           : strcmp(name, SUCCESS_FILE) == 0 && !success_is_of(folder, run))
		return weir_reject(
			folder->error,
			"%s already holds the results of another run (%s); move them away or "
			"choose another path",
			folder->path, name);
	if (!own || checkpoint <= run->restored || *refused == LATER_PARTS_FINE ||
	    (*refused == LATER_PARTS_OF_TASK &&
	     !text_after(name, part_name(&folder->writer, checkpoint, "").text)))
		return 0;
	return weir_reject(
		folder->error,
		"%s holds output of checkpoint %" PRIu64
		" (%s), which starting from checkpoint %" PRIu64
		" would repeat; choose another path",
		folder->path, checkpoint, name, run->restored);
}

int folder_open_for_task(struct folder *folder) {
	enum later_parts refused = LATER_PARTS_OF_ANY_TASK;
	if (folder_open(folder) < 0 || folder_each(folder, check_name, &refused) < 0)
		return -1;
	folder->real_path = realpath(folder->path, NULL);
	return folder->real_path == NULL ? folder_fail(folder, "resolve", "") : 0;
}

int folder_admit(
	const char *path, const struct weir_run *run, bool resumes, struct weir_error *error) {
	struct folder folder = {path, {run}, error};
	if (!folder_open_existing(&folder) && errno == ENOENT)
		return check_can_create(path) < 0 ? file_fail(error, "create", path) : 0;
	if (folder.fd < 0)
		return file_fail(error, "open the folder", path);
	enum later_parts refused = resumes ? LATER_PARTS_FINE : LATER_PARTS_OF_ANY_TASK;
	int result = folder_each(&folder, check_name, &refused);
	if (result == 0 && faccessat(folder.fd, ".", W_OK, AT_EACCESS) < 0)
		result = folder_fail(&folder, "write to", "");
	folder_close(&folder);
	return result;
}

static int add_part_size(const struct folder *folder, const char *name, void *size) {
	struct stat status;
	if (read_name(name, PART, folder->writer.run, &(uint64_t){0}) &&
	    fstatat(folder->fd, name, &status, 0) == 0)
		*(uint64_t *)size += status.st_size;
	return 0;
}

int folder_measure(
	const char *path, const struct weir_run *run, uint64_t *amount, struct weir_error *error) {
	struct folder folder = {path, {run}, error};
	if (!folder_open_existing(&folder) && errno != ENOENT)
		return file_fail(error, "open the folder", path);
	const bool has_success = folder.fd >= 0 && success_is_of(&folder, run);
	*amount = has_success;
	int result = folder.fd >= 0 ? folder_each(&folder, add_part_size, amount) : 0;
	// An amount of 0 would tell the user that the parts are gone too.
	if (result == 0 && !has_success && *amount != 0)
		result = weir_reject(error, "%s has the run's parts, but not its _SUCCESS", path);
	folder_close(&folder);
	return result;
}

static int remove_if_stale(const struct folder *folder, const char *name, void *unused) {
	(void)unused;
	const struct weir_run *run = folder->writer.run;
	uint64_t epoch = 0;
	if (read_name(name, DRAFT, run, &epoch) && epoch < run->epoch &&
	    unlinkat(folder->fd, name, 0) < 0 && errno != ENOENT)
		return folder_fail(folder, "remove", name);
	return 0;
}

int folder_remove_stale(const struct folder *folder) {
	return folder_each(folder, remove_if_stale, NULL);
}

int folder_draft(struct folder *folder, struct file_name *name) {
	// Two restores of one savepoint can have the same epoch, so a name may be taken.
	for (;;) {
		snprintf(
			name->text, sizeof(name->text), DRAFT "%s-%" PRIu64 "-%u-%u-%" PRIu64,
			folder->writer.run->id, folder->writer.run->epoch, folder->writer.stage,
			folder->writer.task, folder->sequence++);
		int fd =
			openat(folder->fd, name->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		               folder->is_private ? 0600 : 0666);
		if (fd >= 0 && folder->is_private)
			share_private_file(fd, folder->path);
		if (fd >= 0)
			return fd;
		if (errno != EEXIST)
			return folder_fail(folder, "create", name->text);
	}
}

int folder_write(
	const struct folder *folder, int fd, const struct file_name *name,
	struct weir_bytes bytes) {
	return write_all(fd, bytes) < 0 ? folder_fail(folder, "write", name->text) : 0;
}

static bool holds(const struct folder *folder, const struct file_name *name) {
	return faccessat(folder->fd, name->text, F_OK, 0) == 0;
}

static int is_part(const struct folder *folder, const char *name, void *unused) {
	(void)folder, (void)unused;
	return text_after(name, PART) != NULL;
}

// Checks that no other run is using the folder. Two runs may have been started on one empty folder,
// so until it has a part, the check and the first commit must happen under a lock. Sets `*lock` for
// unlock(), also after an error.
static int admit(const struct folder *folder, enum later_parts refused, int *lock) {
	int has_parts = folder_each(folder, is_part, NULL);
	*lock = has_parts == 0 ? lock_file(folder->fd, LOCK_FILE) : -1;
	if (has_parts == 0 && *lock < 0 && errno == ETIMEDOUT)
		return weir_fail(
			folder->error,
			"%s/" LOCK_FILE LOCK_HELD_SUFFIX
			" is held by another run, or was left by a crash; "
			"remove it if no other run is writing there",
			folder->path);
	if (has_parts == 0 && *lock < 0)
		return folder_fail(folder, "lock", LOCK_FILE);
	return has_parts < 0 ? -1 : folder_each(folder, check_name, &refused);
}

static void unlock(const struct folder *folder, int lock) {
	if (lock >= 0)
		unlock_file(folder->fd, LOCK_FILE, lock);
}

// NFS has no RENAME_NOREPLACE. Looking first is enough, as a part's name has one writer.
static int rename_draft(
	const struct folder *folder, const struct file_name *draft, const struct file_name *part) {
	if (holds(folder, part)) {
		if (!holds(folder, draft))
			return 1;
		errno = EEXIST;
	} else if (renameat(folder->fd, draft->text, folder->fd, part->text) == 0) {
		return 1;
	} else if (errno == ENOENT) {
		return holds(folder, part);
	}
	return folder_fail(folder, "commit", part->text);
}

int folder_commit(
	struct folder *folder, const struct file_name *draft, const struct file_name *part) {
	if (folder->admitted || !holds(folder, draft))
		return rename_draft(folder, draft, part);
	int lock = -1;
	int result = admit(folder, LATER_PARTS_OF_TASK, &lock);
	if (result == 0)
		result = rename_draft(folder, draft, part);
	unlock(folder, lock);
	folder->admitted = result > 0;
	return result;
}

// Makes a small file appear whole. Nodes that race here bring the same bytes.
static int publish(struct folder *folder, const struct file_name *name, struct weir_bytes bytes) {
	struct file_name draft;
	int fd = folder_draft(folder, &draft);
	if (fd < 0)
		return -1;
	int result = folder_write(folder, fd, &draft, bytes);
	if (result == 0 &&
	    (fsync(fd) < 0 || renameat(folder->fd, draft.text, folder->fd, name->text) < 0))
		result = folder_fail(folder, "write", name->text);
	close(fd);
	if (result == 0)
		return folder_sync(folder);
	unlinkat(folder->fd, draft.text, 0);
	return -1;
}

static int publish_end(struct folder *folder, struct weir_bytes header) {
	const struct weir_run *run = folder->writer.run;
	int has_parts = folder_each(folder, is_part, NULL);
	if (has_parts < 0 || folder_remove_stale(folder) < 0)
		return -1;
	struct file_name only =
		part_name(&(struct writer_id){run, folder->writer.stage, 0}, 0, ".csv");
	if (!has_parts && header.size > 0 && publish(folder, &only, header) < 0)
		return -1;
	char line[sizeof(run->id) + 1];
	snprintf(line, sizeof(line), "%s\n", run->id);
	return publish(folder, &(struct file_name){SUCCESS_FILE}, text_of(line));
}

int folder_succeed(struct folder *folder, struct weir_bytes header) {
	folder->sequence = PUBLISHED_SEQUENCE;
	int lock = -1;
	int result = admit(folder, LATER_PARTS_FINE, &lock);
	if (result == 0)
		result = publish_end(folder, header);
	if (result == 0 && lock < 0) // a killed node may have left the lock file
		remove_lock_file(folder->fd, LOCK_FILE);
	unlock(folder, lock);
	return result;
}
