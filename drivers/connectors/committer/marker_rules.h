// What a commit marker that was read from the target means for a writer. These functions bring the
// writer's log into line with it, and leave all reading and writing to the committer.
#pragma once

#include "drivers/connectors/committer/committer.h"

enum marker_action {
	MARKER_ACCEPT,
	MARKER_WRITE,        // store the writer's `marker` in place of the one that was read
	MARKER_DROP_WRITER,  // the job has left this target, which needs nothing more
	MARKER_USE_NEW_NAME, // the target is gone, and its output goes to the job's present one
	// With these the task's error is set.
	MARKER_REFUSE,
	MARKER_OUTPUT_LOST,
	MARKER_VANISHED, // store MARKER_OF_LOSS, so that a restart cannot overlook it
};

// A marker that records that output was lost. Its epoch is 0, which no real marker has.
#define MARKER_OF_LOSS ((struct commit_marker){.exists = true})

// For a writer that the checkpoint holds. `newest` is the result of the target's read_newest, if it
// has one.
enum marker_action marker_at_restore(
	const struct committer *committer, struct commit_writer *writer, struct commit_marker found,
	struct commit_marker newest);
// For a writer that is new to its target.
enum marker_action marker_at_first_use(
	const struct committer *committer, struct commit_writer *writer, struct commit_marker found,
	struct commit_marker newest);
// For a running writer, whose marker should be the one that it last wrote.
enum marker_action marker_while_running(
	const struct committer *committer, struct commit_writer *writer,
	struct commit_marker found);
// For a writer whose table or topic does not exist.
enum marker_action
marker_without_target(const struct committer *committer, struct commit_writer *writer);

// Takes `marker` as the truth, and retires the transactions that it covers.
void marker_adopt(struct commit_writer *writer, struct commit_marker marker);
