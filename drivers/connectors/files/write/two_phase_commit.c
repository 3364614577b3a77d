#include "drivers/connectors/files/write/two_phase_commit.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define WRITEBACK_STEP (8 * MIB)

// A saved entry is the folder's real path with its NUL, and then these.
struct pending {
	uint64_t checkpoint;
	struct file_name draft;
	struct file_name part;
};

static int fail_lost(const struct parts *parts, const struct pending *file) {
	return weir_fail(
		parts->folder.error, "output is missing: %s holds neither %s nor its draft %s",
		parts->folder.path, file->part.text, file->draft.text);
}

// Commits a pending file in the job's old folder, after a restore into a new one. The user may have
// removed the old folder, which only earns a warning.
static int
commit_elsewhere(const struct parts *parts, const char *path, const struct pending *file) {
	struct folder old = {path, parts->folder.writer, parts->folder.error};
	int found =
		!folder_open_existing(&old) ? 0 : folder_commit(&old, &file->draft, &file->part);
	if (found == 0) {
		log_line(
			LOG_WARNING, "earlier output %s/%s is gone, and is not written again", path,
			file->part.text);
	}
	int result = found > 0 ? folder_sync(&old) : found;
	folder_close(&old);
	return result;
}

static int restore_entry(struct parts *parts, struct weir_bytes entry) {
	const char *path = (const char *)bytes_take(&entry, strnlen(entry.data, entry.size) + 1);
	if (path == NULL || entry.size % sizeof(struct pending) != 0)
		return weir_fail(
			parts->folder.error, "the saved list of pending files is malformed");
	struct pending file;
	while (bytes_read(&entry, &file, sizeof(file))) {
		file.draft.text[FOLDER_NAME_SIZE - 1] = file.part.text[FOLDER_NAME_SIZE - 1] = '\0';
		// A checkpoint must not be able to rename anything but a draft in that folder.
		if (strchr(file.draft.text, '/') != NULL || strchr(file.part.text, '/') != NULL ||
		    strncmp(file.draft.text, ".part-", 6) != 0)
			return weir_fail(
				parts->folder.error,
				"the saved list of pending files is malformed");
		int found = folder_commit(&parts->folder, &file.draft, &file.part);
		if (found == 0 && strcmp(path, parts->folder.real_path) == 0)
			return fail_lost(parts, &file);
		if (found < 0 || (found == 0 && commit_elsewhere(parts, path, &file) < 0))
			return -1;
	}
	return folder_sync(&parts->folder);
}

int parts_open(struct parts *parts, struct weir_task *task, const char *path) {
	const struct weir_task_info *info = weir_task_info(task);
	*parts = (struct parts){
		.task = task,
		.folder =
			{path,
	                 {info->run, weir_stage_info(info->stage)->index, info->index},
	                 weir_task_error(task)},
		.draft_fd = -1,
	};
	if (folder_open_for_task(&parts->folder) < 0)
		return -1;
	const struct weir_entry *entries = NULL;
	size_t count = weir_restored(task, &entries);
	for (size_t i = 0; i < count; i++) {
		if (restore_entry(parts, entries[i].bytes) < 0)
			return -1;
	}
	return 0;
}

int parts_write(struct parts *parts, struct weir_bytes bytes) {
	if (parts->draft_fd < 0) {
		parts->draft_fd = folder_draft(&parts->folder, &parts->draft);
	}
	if (parts->draft_fd < 0 ||
	    folder_write(&parts->folder, parts->draft_fd, &parts->draft, bytes) < 0)
		return -1;
	// Start writeback early, so that a barrier's fsync has little left to wait for.
	parts->unsynced += bytes.size;
	if (parts->unsynced >= WRITEBACK_STEP) {
		sync_file_range(parts->draft_fd, 0, 0, SYNC_FILE_RANGE_WRITE);
		parts->unsynced = 0;
	}
	return 0;
}

static int seal_draft(struct parts *parts, uint64_t checkpoint, const char *extension) {
	// A checkpoint that named a draft that someone has removed could never be restored.
	if (fsync(parts->draft_fd) < 0 ||
	    faccessat(parts->folder.fd, parts->draft.text, F_OK, 0) < 0)
		return folder_fail(&parts->folder, "write", parts->draft.text);
	if (folder_sync(&parts->folder) < 0)
		return -1;
	struct pending *file = (struct pending *)buffer_extend(&parts->pending, sizeof(*file));
	if (file == NULL)
		return error_no_memory(parts->folder.error);
	*file = (struct pending){
		checkpoint, parts->draft, part_name(&parts->folder.writer, checkpoint, extension)};
	close(parts->draft_fd);
	parts->draft_fd = -1;
	return 0;
}

int parts_seal(struct parts *parts, uint64_t checkpoint, const char *extension) {
	if (parts->draft_fd >= 0 && seal_draft(parts, checkpoint, extension) < 0)
		return -1;
	if (parts->pending.size == 0)
		return 0;
	struct buffer entry = {0};
	buffer_append(&entry, parts->folder.real_path, strlen(parts->folder.real_path) + 1);
	buffer_append(&entry, parts->pending.data, parts->pending.size);
	int result = entry.failed
		? error_no_memory(parts->folder.error)
		: weir_save(parts->task, parts->folder.writer.task, buffer_bytes(&entry));
	buffer_free(&entry);
	return result;
}

int parts_commit(struct parts *parts, uint64_t checkpoint) {
	struct pending *files = (struct pending *)parts->pending.data;
	size_t count = parts->pending.size / sizeof(*files);
	size_t done = 0;
	for (; done < count && files[done].checkpoint <= checkpoint; done++) {
		const struct pending *file = &files[done];
		int found = folder_commit(&parts->folder, &file->draft, &file->part);
		if (found <= 0)
			return found < 0 ? -1 : fail_lost(parts, file);
	}
	if (done == 0)
		return 0;
	parts->pending.size -= done * sizeof(*files);
	memmove(files, files + done, parts->pending.size);
	return folder_sync(&parts->folder);
}

void parts_close(struct parts *parts) {
	if (parts->draft_fd >= 0) {
		close(parts->draft_fd);
		unlinkat(parts->folder.fd, parts->draft.text, 0);
	}
	if (!weir_stage_info(weir_task_info(parts->task)->stage)->checkpoints) {
		struct weir_bytes rest = buffer_bytes(&parts->pending);
		for (struct pending file; bytes_read(&rest, &file, sizeof(file));)
			unlinkat(parts->folder.fd, file.draft.text, 0);
	}
	folder_close(&parts->folder);
	buffer_free(&parts->pending);
}
