// The names in an output folder, and the steps that change it. Several tasks and nodes may share a
// folder, so every step can be repeated and none overwrites a file.
//
//   .part-RUN-EPOCH-STAGE-TASK-SEQUENCE   a draft: being written, or waiting for its checkpoint
//   part-RUN-CHECKPOINT-STAGE-TASK.EXT    a part: a committed file
//   _SUCCESS                              holds RUN
//   .lock                                 held while an empty folder gets its first result
#pragma once

#include <weir.h>

enum { FOLDER_NAME_SIZE = 96 };

struct file_name {
	char text[FOLDER_NAME_SIZE];
};

// Identifies the writing task in file names.
struct writer_id {
	const struct weir_run *run;
	uint32_t stage;
	uint32_t task;
};

// The caller sets the first four fields.
struct folder {
	const char *path;
	struct writer_id writer;
	struct weir_error *error; // filled in by every call that fails
	bool is_private;          // its files are closed to other users, as checkpoints are

	int fd;            // -1 when closed
	bool admitted;     // a commit through this descriptor has found no other run here
	uint64_t sequence; // of the next draft
	char *real_path;   // set by folder_open_for_task
};

struct file_name
part_name(const struct writer_id *writer, uint64_t checkpoint, const char *extension);

// Both leave the folder ready for folder_close. The second creates it and its parents if need be.
bool folder_open_existing(struct folder *folder);
int folder_open(struct folder *folder);
// As folder_open, and then rejects a folder that has another run's results, or this run's from
// after the restored checkpoint.
int folder_open_for_task(struct folder *folder);
void folder_close(struct folder *folder);
int folder_sync(const struct folder *folder);
// Calls `visit` for each name in the folder until it returns other than 0, and returns that.
typedef int folder_visitor(const struct folder *folder, const char *name, void *context);
int folder_each(const struct folder *folder, folder_visitor *visit, void *context);

// Fails with "cannot VERB PATH/NAME" and errno's text. Returns -1.
int folder_fail(const struct folder *folder, const char *verb, const char *name);

// Checks `path` without changing anything. Fails if the run could not write there, and rejects what
// folder_open_for_task would. A run that `resumes` may find its own later parts there.
int folder_admit(
	const char *path, const struct weir_run *run, bool resumes, struct weir_error *error);
// Gives the bytes of a finished run's parts, plus 1. Without its _SUCCESS, gives 0.
int folder_measure(
	const char *path, const struct weir_run *run, uint64_t *amount, struct weir_error *error);
// Removes the drafts of the run's earlier epochs. Their pending commits must have been finished.
int folder_remove_stale(const struct folder *folder);

// Creates the writer's next draft and returns its descriptor, or -1.
int folder_draft(struct folder *folder, struct file_name *name);
int folder_write(
	const struct folder *folder, int fd, const struct file_name *name, struct weir_bytes bytes);
// Renames `draft` to `part`. Returns 1 if the part now exists, 0 if neither file does, or -1. If
// two runs began on the same empty folder, the first to get here or to folder_succeed keeps it, and
// the other is rejected.
int folder_commit(
	struct folder *folder, const struct file_name *draft, const struct file_name *part);

// Ends the run: removes stale drafts, writes `header` as a part if there is no part at all, and
// then _SUCCESS.
int folder_succeed(struct folder *folder, struct weir_bytes header);
