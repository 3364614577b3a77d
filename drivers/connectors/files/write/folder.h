// An output folder: the names in it, and the steps that change it. Several tasks and nodes may
// share one, so every step can be repeated and none overwrites.
//
//   .part-RUN-EPOCH-STAGE-TASK-SEQUENCE   a draft: being written, or waiting for its checkpoint
//   part-RUN-CHECKPOINT-STAGE-TASK.EXT    committed
//   _SUCCESS                              holds RUN
//   .lock                                 for the moment in which an empty folder gets a result
#pragma once

#include <weir.h>

enum { FOLDER_NAME_SIZE = 96 };

struct file_name {
	char text[FOLDER_NAME_SIZE];
};

// Who is writing.
struct author {
	const struct weir_run *run;
	uint32_t stage;
	uint32_t task;
};

struct folder {
	const char *path;
	int fd;        // -1 when closed
	bool admitted; // a commit through this descriptor has found no other run here
	bool is_private;
};

struct file_name part_name(const struct author *author, uint64_t checkpoint, const char *extension);

// Creates the folder and its parents if they are missing.
int folder_open(struct folder *folder, const char *path, struct weir_error *error);
// The same for files that are closed to other users, as checkpoints are.
int folder_open_private(struct folder *folder, const char *path, struct weir_error *error);
void folder_close(struct folder *folder);
int folder_sync(const struct folder *folder, struct weir_error *error);
// Fails with "cannot VERB PATH/NAME" and errno's text. Returns -1.
int folder_fail(
	const struct folder *folder, const char *verb, const char *name, struct weir_error *error);

// Rejects a folder with another run's results, or with this run's from after `run->restored`.
int folder_check(
	const struct folder *folder, const struct author *author, struct weir_error *error);
// Before the run has changed anything: fails if it could not write to `path`, or rejects as
// folder_check does. If it `resumes`, its own later parts are no obstacle.
int folder_admit(
	const char *path, const struct weir_run *run, bool resumes, struct weir_error *error);
// Gives the bytes of a finished run's parts, plus 1. Without its _SUCCESS, gives 0.
int folder_measure(
	const char *path, const struct weir_run *run, uint64_t *amount, struct weir_error *error);
// Removes the drafts of the run's earlier epochs. Their pending commits must have been finished.
int folder_sweep(
	const struct folder *folder, const struct author *author, struct weir_error *error);

// Creates the author's next draft and returns its descriptor, or -1.
int folder_draft(
	const struct folder *folder, const struct author *author, uint64_t *sequence,
	struct file_name *name, struct weir_error *error);
int folder_write(
	const struct folder *folder, int fd, const struct file_name *name, struct weir_bytes bytes,
	struct weir_error *error);
// Returns 1 if the draft now has the part's name, 0 if neither is there, or -1. Of runs that
// began on the same empty folder, all but the first to get here or to folder_succeed are rejected.
int folder_commit(
	struct folder *folder, const struct author *author, const struct file_name *draft,
	const struct file_name *part, struct weir_error *error);

// Ends the run: sweeps, writes `header` as a part if there is no part at all, and then _SUCCESS.
int folder_succeed(
	const struct folder *folder, const struct author *author, struct weir_bytes header,
	struct weir_error *error);
