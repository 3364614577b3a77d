// One task's files, under two-phase commit: a barrier seals the draft and saves its name, and the
// checkpoint's completion, or a restore from it, gives the draft its part's name.
#pragma once

#include "dataplane/base/buffer.h"
#include "drivers/connectors/files/write/folder.h"

struct parts {
	struct weir_task *task;

	struct folder folder;

	int draft_fd; // -1 between a barrier and the next record
	struct file_name draft;

	uint64_t unsynced;     // bytes since writeback was last started
	struct buffer pending; // struct pending, oldest first
};

// These return 0, or -1 with the task's error set.

// Checks the folder and finishes the commits of the restored checkpoint. Close even if it fails.
int parts_open(struct parts *parts, struct weir_task *task, const char *path);
int parts_write(struct parts *parts, struct weir_bytes bytes);
int parts_seal(struct parts *parts, uint64_t checkpoint, const char *extension);
int parts_commit(struct parts *parts, uint64_t checkpoint);
// Removes the drafts that no checkpoint can name.
void parts_close(struct parts *parts);
